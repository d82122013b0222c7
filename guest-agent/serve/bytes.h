/* Small helpers for buffers and texts. */
#pragma once

#include "tunnel/buffer.h"

#include <strings.h>

#define BLANKS " \t"
/* What HTML and CSS count as white space. */
#define SPACES " \t\n\f\r"

/* The bytes with a zero after them, which is not counted. */
static inline char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return (char *)buffer_data(buffer);
}

/* Replaces `to`, and leaves `from` empty. */
static inline void buffer_move(struct buffer *to, struct buffer *from)
{
    buffer_free(to);
    *to = *from;
    *from = (struct buffer){0};
}

/* Letter case plays no part. */
static inline bool starts_with(const char *text, const char *prefix)
{
    return strncasecmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether `words`, which have white space between them, include this one in any letter case. */
static inline bool words_include(const char *words, const char *word, size_t size)
{
    for (size_t length; *(words += strspn(words, SPACES)); words += length) {
        length = strcspn(words, SPACES);
        if (length == size && strncasecmp(words, word, size) == 0)
            return true;
    }
    return false;
}
