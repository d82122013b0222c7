/* A request on its way to the server. Any client may have written it, so the server never gets its
 * bytes: it gets a request that is written anew from what was parsed. */
#pragma once

#include "serve/site.h"

enum {
    TOKEN_SIZE = 32,
};

/* What the client's Evenwire field asks for. */
enum view {
    VIEW_UNSTATED, /* the field is missing or malformed */
    VIEW_FILE,
    VIEW_PAGE,
    VIEW_SHELL,
};

struct forward {
    struct site site;
    struct buffer message, body;
    struct http parsed;
    char *target; /* a path with its query, or "*" */
    bool is_head;
    bool is_safe; /* it has no body, and may be repeated */
    enum view view;
    char token[TOKEN_SIZE + 1];

    /* The caller may set these, to withhold the fields that would get it anything else. */
    bool wants_identity; /* a body that is not compressed */
    bool wants_whole;    /* the whole body, whatever the reader has cached */
};

/* The site must have its server and its origins. Fails unless the bytes are one whole request,
 * which can be read in one way only. With `label` NULL, the site has been entered already. */
bool forward_read(struct forward *forward, const uint8_t *request, size_t size, const char *label);
void forward_write(const struct forward *forward, struct buffer *to);
void forward_free(struct forward *forward);
