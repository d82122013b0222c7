/* Messages for people, and numbers from them. */
#pragma once

#include "tunnel/base.h"

/* Why something failed, for whoever can report it. */
struct error {
    char text[512];
};

/* Returns false, so that a function can end with `return failed(error, ...)`. */
bool failed(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* One line on standard error, after the program's name. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Decimal digits only. */
bool parse_number(const char *text, uint64_t least, uint64_t most, uint64_t *number);
