/* The head of the server's response, made fit for a reader who is at a local address. In all of
 * these, `message` holds the response from its start. */
#pragma once

#include "serve/forward.h"

enum detour {
    DETOUR_NONE,
    DETOUR_MOVED, /* the site now shows another origin, under which the server is to be asked */
    DETOUR_ENDLESS,
};

/* Finds a redirect that changes only the origin. The guest must follow it, or the reader would come
 * back with the same request. */
enum detour reply_detour(const struct http *response, const uint8_t *message,
                         struct forward *forward);
/* What X-Evenwire-Sid names, or 0. */
uint64_t reply_sid(const struct http *response, const uint8_t *message);
void reply_write_head(struct buffer *to, const struct http *response, const uint8_t *message,
                      const struct forward *forward);
