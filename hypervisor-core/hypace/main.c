#include "hypace/commands.h"
#include "hypace/control.h"
#include "hypace/memory.h"
#include "hypace/probe.h"
#include "io/privileges.h"
#include "io/program.h"

#include <openssl/crypto.h>
#include <unistd.h>

static const char usage[] =
    "HyPace sends only what its schedules say.\n"
    "\n"
    "hypace run --control PATH [options]\n"
    "  --listen HOST:PORT     the UDP port of every service (127.0.0.1:4790)\n"
    "  --threads N            release threads (1)\n"
    "  --cpus A,B,...         a CPU for each of them\n"
    "  --epoch-us N, --batch N, --lead-us N, --input-delay-us N\n"
    "                         the margins, as hypace probe gives them\n"
    "  --user NAME            who to become after start-up (nobody, if started as root)\n"
    "  --no-gso               send each cell as its own message\n"
    "  --no-mask              send a batch as soon as it is sealed; this leaks\n"
    "\n"
    "hypace probe [--seconds S] [--cpu N]\n"
    "  grades this host and measures its margins\n";

struct run_options {
    struct daemon_options daemon;
    const char *listen, *control, *user;
};

static void parse_cpus(struct daemon_options *options, char *list)
{
    for (char *cpu; (cpu = strsep(&list, ","));) {
        if (options->cpu_count == THREADS_MAX)
            die("--cpus takes at most %d", THREADS_MAX);
        options->cpus[options->cpu_count++] = (int)option_number("--cpus", cpu, 0, CPU_SETSIZE - 1);
    }
}

static void parse_run_option(struct run_options *options, int option)
{
    struct daemon_options *daemon = &options->daemon;
    struct margins *margins = &daemon->margins;

    switch (option) {
    case 'l':
        options->listen = optarg;
        break;
    case 'c':
        options->control = optarg;
        break;
    case 'u':
        options->user = optarg;
        break;
    case 't':
        daemon->threads = option_number("--threads", optarg, 1, THREADS_MAX);
        break;
    case 'C':
        parse_cpus(daemon, optarg);
        break;
    case 'e':
        margins->epoch = option_number("--epoch-us", optarg, 20, 100000) * MICROSECOND;
        break;
    case 'b':
        margins->batch = option_number("--batch", optarg, 1, 4096);
        break;
    case 'L':
        margins->lead = option_number("--lead-us", optarg, 1, 100000) * MICROSECOND;
        break;
    case 'i':
        margins->input_delay = option_number("--input-delay-us", optarg, 1, 100000) * MICROSECOND;
        break;
    case 'G':
        daemon->gso = false;
        break;
    default:
        daemon->masked = false;
    }
}

static struct run_options parse_run(int argc, char **argv)
{
    static const struct option known[] = {
        {"listen", required_argument, NULL, 'l'},
        {"control", required_argument, NULL, 'c'},
        {"user", required_argument, NULL, 'u'},
        {"threads", required_argument, NULL, 't'},
        {"cpus", required_argument, NULL, 'C'},
        {"epoch-us", required_argument, NULL, 'e'},
        {"batch", required_argument, NULL, 'b'},
        {"lead-us", required_argument, NULL, 'L'},
        {"input-delay-us", required_argument, NULL, 'i'},
        {"no-gso", no_argument, NULL, 'G'},
        {"no-mask", no_argument, NULL, 'M'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct run_options options = {
        .daemon = {.threads = 1, .margins = default_margins, .gso = true, .masked = true},
        .listen = "127.0.0.1:4790",
    };

    for (int option; (option = next_option(argc, argv, known, usage)) != -1;)
        parse_run_option(&options, option);
    if (!options.control)
        die("run needs --control PATH");
    if (options.daemon.margins.input_delay < options.daemon.margins.lead)
        die("--input-delay-us must be at least --lead-us, or inputs would come too late to use");
    return options;
}

static void run(int argc, char **argv)
{
    static struct daemon daemon;
    struct run_options options = parse_run(argc, argv);
    struct error error;
    int stop = stop_signals(), listener = -1;

    /* A control thread may still be using libcrypto when the process ends. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    memory_init();
    if (!address_resolve(&options.daemon.listen, options.listen, 0, &error) ||
        !daemon_open(&daemon, &options.daemon, &error) ||
        (listener = control_listen(options.control, &error)) < 0 ||
        !privileges_drop(options.user, &error) || !daemon_start(&daemon, &error))
        die("%s", error.text);
    char *status = command_run(&daemon, (const uint8_t *)"status", strlen("status"), -1);

    puts(status);
    fflush(stdout);
    free(status);
    control_serve(&daemon, listener, stop);
    daemon_stop(&daemon);
    unlink(options.control);
}

static void probe(int argc, char **argv)
{
    static const struct option known[] = {
        {"seconds", required_argument, NULL, 's'},
        {"cpu", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    double seconds = 1;
    struct error error;
    char *end = "";
    int cpu = -1;

    for (int option; (option = next_option(argc, argv, known, usage)) != -1;) {
        if (option == 'c')
            cpu = (int)option_number("--cpu", optarg, 0, CPU_SETSIZE - 1);
        else
            seconds = strtod(optarg, &end);
    }
    if (*end || !(seconds > 0 && seconds <= 3600))
        die("--seconds takes a number above 0 and up to 3600");
    if (!probe_run((nanos)(seconds * (double)SECOND), cpu, stdout, &error))
        die("%s", error.text);
}

int main(int argc, char **argv)
{
    const char *verb = argc > 1 ? argv[1] : "";

    if (strcmp(verb, "run") == 0)
        run(argc - 1, argv + 1);
    else if (strcmp(verb, "probe") == 0)
        probe(argc - 1, argv + 1);
    else if (strcmp(verb, "--version") == 0)
        puts("hypace " EVENWIRE_VERSION);
    else if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0)
        fputs(usage, stdout);
    else
        die("say run or probe. See hypace --help");
    return EXIT_SUCCESS;
}
