/* Percent-escapes in URLs. */
#pragma once

#include <ctype.h>
#include <stdlib.h>

enum {
    ESCAPE_SIZE = 3,
};

/* The byte that `text` starts with an escape for, or -1 if it starts with none. */
static inline int escaped_byte(const char *text, size_t size)
{
    if (size < ESCAPE_SIZE || text[0] != '%' || !isxdigit((unsigned char)text[1]) ||
        !isxdigit((unsigned char)text[2]))
        return -1;
    return (int)strtol((char[]){text[1], text[2], '\0'}, NULL, 16);
}
