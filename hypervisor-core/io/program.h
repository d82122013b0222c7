/* The command line and the signals of every program. A bad command line ends the program. */
#pragma once

#include "io/text.h"

/* An option, and where its value goes. Exactly one of the five places is set. */
struct program_option {
    const char *name; /* with its two dashes. NULL ends a list of options */
    bool *flag;       /* becomes true. Only these options take no value */
    const char **text;
    int *descriptor; /* an inherited one, which is then closed on exec */
    uint32_t *number, least, most;
    void (*take)(void *context, char *value); /* called each time that the option is given */
    void *context;
};

struct program_verb {
    const char *name;                   /* NULL ends a list of verbs */
    void (*run)(int argc, char **argv); /* gets the verb as argv[0] */
};

/* Runs the verb in argv[1], or answers --version or --help. Returns the program's status. */
int program_run(const char *name, const struct program_verb *verbs, const char *usage, int argc,
                char **argv);
/* Stores the options that are given, and leaves the others as they were. It answers --help. */
void options_read(int argc, char **argv, const struct program_option *options, const char *usage);
/* Cuts `*argc` short at the word "--", and returns the words after it, of which there may be none.
 */
char **options_split(int *argc, char **argv);
uint32_t option_number(const char *option, const char *text, uint32_t least, uint32_t most);

/* Blocks SIGTERM and SIGINT, and returns a descriptor that becomes readable at either. */
int stop_signals(void);
