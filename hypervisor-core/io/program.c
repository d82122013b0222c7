#include "io/program.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

int next_option(int argc, char **argv, const struct option *options, const char *usage)
{
    int option = getopt_long(argc, argv, ":h", options, NULL);

    if (option == 'h') {
        fputs(usage, stdout);
        exit(EXIT_SUCCESS);
    }
    if (option == ':')
        die("%s needs a value", argv[optind - 1]);
    if (option == '?' || (option == -1 && optind < argc))
        die("%s is not an option. See %s --help", argv[optind - (option == '?')],
            program_invocation_short_name);
    return option;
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
