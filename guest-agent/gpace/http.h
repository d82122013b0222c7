/* Finds where an HTTP/1 message ends and where its fields lie, with the http-parser library. The
 * bytes themselves pass through gpace as they are. */
#pragma once

#include "io/buffer.h"

#include <http_parser.h>

enum {
    HTTP_FIELDS_MAX = 256,
};

/* Bytes of the message, counted from its start. */
struct span {
    uint32_t at, size;
};

struct field {
    struct span name, value;
};

struct http {
    http_parser parser;
    bool answers_head; /* set it for the response to a HEAD request, which has no body */
    size_t size;       /* bytes parsed */
    bool head_done, done, failed;
    bool keep_alive;

    struct span target;
    struct field fields[HTTP_FIELDS_MAX];
    size_t field_count;
    bool in_value;
    const char *feeding;
};

void http_init(struct http *http, enum http_parser_type type);
/* Parses the message's next bytes, and returns how many belong to it. No bytes is the end of the
 * connection. */
size_t http_feed(struct http *http, const uint8_t *data, size_t size);

/* `message` holds the message from its start. */
const struct field *http_field(const struct http *http, const uint8_t *message, const char *name);
bool http_field_is(const struct http *http, const uint8_t *message, const char *name,
                   const char *value);
