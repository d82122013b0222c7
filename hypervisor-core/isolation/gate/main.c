#include "io/program.h"
#include "isolation/gate/confine.h"
#include "isolation/gate/domain.h"
#include "isolation/gate/ingress.h"
#include "isolation/gate/quorum.h"
#include "isolation/gate/replica.h"
#include "isolation/gate/selftest.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static const char usage[] =
    "Runs a guest deterministically under QEMU's emulation. The host agent starts it.\n\n"
    "  hygate domain  --ring FD [--tap FD] --interval-us N --speed N GUEST\n"
    "  hygate ingress --ring FD [--tap FD] --size 3|5 --callers FD --key FD\n"
    "  hygate replica --channel FD --member N --key FD GUEST\n"
    "  hygate test    GUEST\n\n"
    "GUEST is --plugin FILE [--file FILE]... [--mac ADDRESS] -- QEMU [ITS OPTIONS].\n"
    "QEMU gets a user and namespaces of its own, so hygate must start as root. QEMU sees /usr,\n"
    "and a copy of each --file in " LENT_FOLDER ".\n"
    "--speed is in instructions a second. --key is read for 32 bytes.\n"
    "--repeatable gives the guest no entropy and a fixed calendar. That is for measurements:\n"
    "such a guest's keys are predictable. So is --console FD, whose output no gate holds.\n";

struct options {
    struct qemu_options qemu;
    int ring, tap, channel, callers, key;
    uint32_t interval_us, speed, size, member;
    bool repeatable;
};

/* QEMU must not inherit what lies beyond the gate. */
static int descriptor(const char *option)
{
    int fd = (int)option_number(option, optarg, 3, INT_MAX);

    if (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0)
        die("%s names a descriptor that is not open", option);
    return fd;
}

static void lend(struct qemu_options *qemu, const char *path)
{
    if (qemu->file_count == FILES_MAX)
        die("QEMU can be given at most %d files", FILES_MAX);
    qemu->files[qemu->file_count++] = path;
}

static void take_option(struct options *options, int option)
{
    switch (option) {
    case 'r':
        options->ring = descriptor("--ring");
        break;
    case 't':
        options->tap = descriptor("--tap");
        break;
    case 'l':
        options->channel = descriptor("--channel");
        break;
    case 'c':
        options->callers = descriptor("--callers");
        break;
    case 'k':
        options->key = descriptor("--key");
        break;
    case 'i':
        options->interval_us = option_number("--interval-us", optarg, 250, 1000000);
        break;
    case 's':
        options->speed = option_number("--speed", optarg, 1000000, 1000000000);
        break;
    case 'n':
        options->size = option_number("--size", optarg, 3, MEMBERS_MAX);
        break;
    case 'm':
        options->member = option_number("--member", optarg, 0, MEMBERS_MAX - 1);
        break;
    case 'p':
        options->qemu.plugin = optarg;
        lend(&options->qemu, optarg);
        break;
    case 'f':
        lend(&options->qemu, optarg);
        break;
    case 'o':
        options->qemu.console = descriptor("--console");
        break;
    case 'a':
        options->qemu.mac = optarg;
        break;
    default:
        options->repeatable = true;
    }
}

static struct options parse(int argc, char **argv)
{
    static const struct option known[] = {
        {"ring", required_argument, NULL, 'r'},    {"tap", required_argument, NULL, 't'},
        {"channel", required_argument, NULL, 'l'}, {"callers", required_argument, NULL, 'c'},
        {"key", required_argument, NULL, 'k'},     {"interval-us", required_argument, NULL, 'i'},
        {"speed", required_argument, NULL, 's'},   {"size", required_argument, NULL, 'n'},
        {"member", required_argument, NULL, 'm'},  {"plugin", required_argument, NULL, 'p'},
        {"mac", required_argument, NULL, 'a'},     {"repeatable", no_argument, NULL, 'e'},
        {"file", required_argument, NULL, 'f'},    {"console", required_argument, NULL, 'o'},
        {"help", no_argument, NULL, 'h'},          {0},
    };
    struct options options = {.ring = -1, .tap = -1, .channel = -1, .callers = -1, .key = -1};
    int own = 0;

    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    options.qemu.command = argv + MIN(own + 1, argc);
    for (int option; (option = next_option(own, argv, known, usage)) != -1;)
        take_option(&options, option);
    return options;
}

static void need(bool given, const char *what)
{
    if (!given)
        die("this needs %s. See hygate --help", what);
}

static const struct qemu_options *guest(const struct options *options)
{
    need(options->qemu.plugin && options->qemu.command[0], "--plugin, and QEMU's command");
    return &options->qemu;
}

static void read_key(const struct options *options, uint8_t key[KEY_SIZE])
{
    need(read(options->key, key, KEY_SIZE) == KEY_SIZE, "--key, with 32 bytes to read");
    close(options->key);
}

static void domain(const struct options *options)
{
    struct outside outside;
    struct machine machine;

    need(options->interval_us && options->speed, "--interval-us and --speed");
    outside_open(&outside, options->ring, options->tap, options->repeatable);
    struct genesis genesis = outside_genesis(&outside);

    machine_start(&machine, guest(options), &genesis);
    confine_become_user(getpid());
    domain_run(&(struct domain){options->interval_us * MICROSECOND, domain_shift(options->speed)},
               &machine, &outside);
}

static void ingress(const struct options *options)
{
    struct outside outside;
    uint8_t key[KEY_SIZE];

    need(options->size % 2 && options->callers >= 0, "--size 3 or 5, and --callers");
    read_key(options, key);
    outside_open(&outside, options->ring, options->tap, options->repeatable);
    confine_become_user(getpid());
    ingress_run(&outside, options->size, options->callers, key);
}

static void replica(const struct options *options)
{
    uint8_t key[KEY_SIZE];
    struct channel channel;

    need(options->channel >= 0, "--channel");
    read_key(options, key);
    channel_open(&channel, options->channel, key, true);
    replica_run(&channel, options->member, guest(options));
}

static void test(const struct options *options)
{
    selftest_run(guest(options));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const struct options *);
    } verbs[] = {{"domain", domain}, {"ingress", ingress}, {"replica", replica}, {"test", test}};
    const char *verb = argc > 1 ? argv[1] : "";

    for (size_t i = 0; i < COUNT_OF(verbs); i++) {
        if (strcmp(verb, verbs[i].name) == 0) {
            struct options options = parse(argc - 1, argv + 1);

            verbs[i].run(&options);
            return EXIT_SUCCESS;
        }
    }
    if (strcmp(verb, "--version") == 0)
        puts("hygate " EVENWIRE_VERSION);
    else if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0)
        fputs(usage, stdout);
    else
        die("say domain, ingress, replica or test. See hygate --help");
    return EXIT_SUCCESS;
}
