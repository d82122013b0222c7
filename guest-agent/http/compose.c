#include "http/compose.h"

#include <inttypes.h>

bool response_read(struct response *response, const uint8_t *message, size_t size)
{
    response->message = message;
    response->body = (struct buffer){0};
    http_init(&response->parsed, HTTP_RESPONSE);
    response->parsed.body = &response->body;
    http_feed(&response->parsed, message, size);
    /* A body with no stated length ends with the message. */
    http_feed(&response->parsed, message, 0);
    return response->parsed.done;
}

static bool is_among(struct span name, const uint8_t *message, const char *const *names)
{
    while (*names && !http_span_is(name, message, *names))
        names++;
    return *names;
}

void compose_fields(struct buffer *to, const struct http *parsed, const uint8_t *message,
                    const char *const *omitted)
{
    const char *text = (const char *)message;

    for (size_t i = 0; i < parsed->field_count; i++) {
        struct span name = parsed->fields[i].name, value = parsed->fields[i].value;

        if (!is_among(name, message, omitted))
            buffer_print(to, "%.*s: %.*s\r\n", (int)name.size, text + name.at, (int)value.size,
                         text + value.at);
    }
}

void compose_head(struct buffer *to, const struct response *model, const char *status,
                  uint64_t size)
{
    static const char *const about_the_body[] = {
        "cache-control",
        "content-digest",
        "content-length",
        "content-range",
        "etag",
        "trailer",
        "last-modified",
        "transfer-encoding",
        NULL,
    };

    buffer_print(to, "HTTP/1.1 %s\r\n", status);
    compose_fields(to, &model->parsed, model->message, about_the_body);
    buffer_print(to, "Content-Length: %" PRIu64 "\r\nCache-Control: no-store\r\n", size);
}
