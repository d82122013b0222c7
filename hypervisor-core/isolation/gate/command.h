/* A command line that is built a word at a time, by a process that is about to execute it. */
#pragma once

#include <stddef.h>

struct command {
    char *words[256];
    size_t count;
};

void command_push(struct command *command, char *word);
/* Pushes an option, and then its value. */
__attribute__((format(printf, 3, 4))) void command_add(struct command *command, char *option,
                                                       const char *format, ...);
