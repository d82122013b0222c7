/* What a response's body is, and how to undo a server's own compression of it. */
#pragma once

#include "http/http.h"

/* The first three are text. */
enum media {
    MEDIA_HTML,
    MEDIA_CSS,
    MEDIA_TEXT,
    MEDIA_BINARY,
    MEDIA_COMPRESSED,
};

/* `type` has no parameters. */
enum media media_of_type(const char *type);
/* By Content-Type. A response with none counts as text. */
enum media media_of(const struct http *response, const uint8_t *message);
/* Replaces a body in gzip or deflate by what it holds. Fails, and leaves the body alone, if it is
 * neither or holds more than `most` bytes. */
bool media_inflate(struct buffer *body, size_t most);
