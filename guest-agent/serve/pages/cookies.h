/* The cookies that the server sets along a page's redirects, which the requests after them carry.
 */
#pragma once

#include "http/http.h"

struct cookie {
    char *pair; /* NAME=VALUE */
    char *path;
    bool expired;
};

struct jar {
    struct cookie *cookies;
    size_t count;
};

/* Takes the value of a Set-Cookie field, from the response for `target`. */
void jar_set(struct jar *jar, const char *field, const char *target);
/* Writes the Cookie field for `target`, if there is to be one: the cookies that the reader sent
 * with `request`, as those in the jar change them. */
void jar_write(struct buffer *to, const struct jar *jar, const struct http *request,
               const uint8_t *message, const char *target);
void jar_free(struct jar *jar);
