/* Finds where an HTTP/1 message ends and where its fields lie, with llhttp in strict mode. */
#pragma once

#include "tunnel/buffer.h"

#include <llhttp.h>

enum {
    HTTP_FIELDS_MAX = 256,
    HTTP_HEAD_MAX = 80 * 1024,
};

/* Bytes of the message, counted from its start. */
struct span {
    uint32_t at, size;
};

struct field {
    struct span name, value;
};

struct http {
    llhttp_t parser;
    /* The caller may set these two after http_init. */
    bool answers_head;   /* it is the response to a HEAD request, which has no body */
    struct buffer *body; /* gets the body, without its chunks' framing */

    size_t size, head_size; /* bytes parsed, and how many of them are the head's */
    bool head_done, done, failed;
    bool head_too_large; /* that is why it failed */
    bool keep_alive;
    bool body_skipped;      /* a response that never has a body has stated one */
    uint64_t stated_length; /* by Content-Length, or 0 */

    struct span target, reason;
    size_t field_count;
    bool in_field, target_done;
    uint8_t last_byte;
    const char *feeding;
    struct field fields[HTTP_FIELDS_MAX];
};

void http_init(struct http *http, llhttp_type_t type);
/* Parses the message's next bytes, and returns how many belong to it. No bytes is the end of the
 * connection. */
size_t http_feed(struct http *http, const uint8_t *data, size_t size);

/* In all of these, `message` holds the message from its start. Letter case plays no part. */
bool http_span_is(struct span span, const uint8_t *message, const char *text);
bool http_span_holds(struct span span, const uint8_t *message, const char *text);
/* The caller frees it. */
char *http_span_text(struct span span, const uint8_t *message);
const struct field *http_field(const struct http *http, const uint8_t *message, const char *name);
bool http_field_is(const struct http *http, const uint8_t *message, const char *name,
                   const char *value);
/* Whether a field is meant for one connection only, by its name or because Connection lists it.
 * The two fields that frame the body never are. */
bool http_hop_by_hop(const struct http *http, const uint8_t *message, const struct field *field);

/* Writes a whole response of gpace's own. `code` is for programs, and `text` for people. */
void http_refusal(struct buffer *to, llhttp_status_t status, const char *code, const char *text,
                  bool answers_head);
