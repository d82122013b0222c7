#include "io/program.h"

#include "tunnel/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

enum {
    OPTIONS_MAX = 32,
    /* getopt_long gives an option's position plus this, which is no letter's code. */
    FIRST_CODE = 256,
};

int program_run(const char *name, const struct program_verb *verbs, const char *usage, int argc,
                char **argv)
{
    const char *word = argc > 1 ? argv[1] : "";
    struct buffer choices = {0};

    for (const struct program_verb *verb = verbs; verb->name; verb++) {
        if (strcmp(word, verb->name) == 0) {
            verb->run(argc - 1, argv + 1);
            return EXIT_SUCCESS;
        }
    }
    if (strcmp(word, "--version") == 0)
        return printf("%s " EVENWIRE_VERSION "\n", name) < 0;
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0)
        return fputs(usage, stdout) < 0;
    for (const struct program_verb *verb = verbs; verb->name; verb++)
        buffer_print(&choices, "%s%s",
                     verb == verbs  ? ""
                     : verb[1].name ? ", "
                                    : " or ",
                     verb->name);
    die("say %s. See %s --help", choices.memory, name);
}

static void store(const struct program_option *option, char *value)
{
    if (option->flag) {
        *option->flag = true;
    } else if (option->text) {
        *option->text = value;
    } else if (option->number) {
        *option->number = option_number(option->name, value, option->least, option->most);
    } else if (option->descriptor) {
        *option->descriptor = (int)option_number(option->name, value, 3, INT_MAX);
        if (fcntl(*option->descriptor, F_SETFD, FD_CLOEXEC) < 0)
            die("%s names a descriptor that is not open", option->name);
    } else {
        option->take(option->context, value);
    }
}

void options_read(int argc, char **argv, const struct program_option *options, const char *usage)
{
    struct option known[OPTIONS_MAX + 2] = {{"help", no_argument, NULL, 'h'}};
    int code;

    for (int i = 0; i < OPTIONS_MAX && options[i].name; i++)
        known[i + 1] = (struct option){options[i].name + strlen("--"),
                                       options[i].flag ? no_argument : required_argument, NULL,
                                       FIRST_CODE + i};
    while ((code = getopt_long(argc, argv, ":h", known, NULL)) >= FIRST_CODE)
        store(&options[code - FIRST_CODE], optarg);
    if (code == 'h') {
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    }
    if (code == ':')
        die("%s needs a value", argv[optind - 1]);
    if (code == '?' || optind < argc)
        die("%s is not an option. See %s --help", argv[optind - (code == '?')],
            program_invocation_short_name);
}

char **options_split(int *argc, char **argv)
{
    int all = *argc;

    for (*argc = 0; *argc < all && strcmp(argv[*argc], "--") != 0;)
        ++*argc;
    return argv + MIN(*argc + 1, all);
}

uint32_t option_number(const char *option, const char *text, uint32_t least, uint32_t most)
{
    uint64_t number;

    if (!parse_number(text, least, most, &number))
        die("%s takes a whole number from %u to %u, not \"%s\"", option, least, most, text);
    return (uint32_t)number;
}

int stop_signals(void)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}
