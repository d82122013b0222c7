/* The requests that a browser would make after the reader's own, written from that one. */
#pragma once

#include "serve/forward.h"
#include "serve/pages/cookies.h"

enum sequel_kind {
    SEQUEL_SAME,     /* follows a redirect, with the same method and body */
    SEQUEL_GET,      /* follows a redirect with a GET */
    SEQUEL_RESOURCE, /* of the page at `page`, or of the shell if that is NULL */
};

/* Fails if the request would be malformed or too large. Either way, the caller frees `sequel`. */
bool sequel_write(struct forward *sequel, const struct forward *first, enum sequel_kind kind,
                  const char *target, const char *page, const struct jar *jar);
