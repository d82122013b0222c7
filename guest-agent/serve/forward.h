/* A request on its way to the server. Any client may have written it, so the server never gets its
 * bytes: it gets a request that is written anew from what was parsed. */
#pragma once

#include "serve/site.h"

struct forward {
    struct site site;
    struct buffer message, body;
    struct http parsed;
    char *target; /* a path with its query, or "*" */
    bool is_head;
    bool is_safe; /* it has no body, and may be repeated */
};

/* The site must have its server and its origins. Fails unless the bytes are one whole request,
 * which can be read in one way only. */
bool forward_read(struct forward *forward, const uint8_t *request, size_t size, const char *label);
void forward_write(const struct forward *forward, struct buffer *to);
void forward_free(struct forward *forward);
