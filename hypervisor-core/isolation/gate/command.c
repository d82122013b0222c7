#include "isolation/gate/command.h"

#include "io/text.h"
#include "tunnel/wire.h"

#include <stdarg.h>
#include <stdio.h>

void command_push(struct command *command, char *word)
{
    if (command->count + 1 == COUNT_OF(command->words))
        die("QEMU's command is too long");
    command->words[command->count++] = word;
}

void command_add(struct command *command, char *option, const char *format, ...)
{
    va_list values;
    char *value;

    va_start(values, format);
    if (vasprintf(&value, format, values) < 0)
        abort();
    va_end(values);
    command_push(command, option);
    command_push(command, value);
}
