#include "gpace/http.h"

#include <strings.h>

static void extend(const struct http *http, struct span *span, const char *at, size_t size)
{
    size_t from = http->size + (size_t)(at - http->feeding);

    if (!span->size)
        span->at = (uint32_t)from;
    span->size = (uint32_t)(from + size - span->at);
}

static int on_target(http_parser *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    extend(http, &http->target, at, size);
    return 0;
}

static int on_name(http_parser *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    if (http->head_done)
        return 0; /* a trailer */
    if (http->in_value) {
        if (http->field_count == HTTP_FIELDS_MAX)
            return -1;
        http->fields[http->field_count++] = (struct field){0};
        http->in_value = false;
    }
    extend(http, &http->fields[http->field_count - 1].name, at, size);
    return 0;
}

static int on_value(http_parser *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    if (!http->head_done && http->field_count)
        extend(http, &http->fields[http->field_count - 1].value, at, size);
    http->in_value = true;
    return 0;
}

static int on_head(http_parser *parser)
{
    struct http *http = parser->data;
    unsigned status = parser->status_code;

    http->head_done = true;
    /* These may state a length, and still have no body. */
    if (http->answers_head || status == HTTP_STATUS_NO_CONTENT ||
        status == HTTP_STATUS_NOT_MODIFIED)
        parser->flags |= F_SKIPBODY;
    http->keep_alive = http_should_keep_alive(parser);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http *http = parser->data;

    http->done = true;
    http_parser_pause(parser, 1);
    return 0;
}

void http_init(struct http *http, enum http_parser_type type)
{
    memset(http, 0, offsetof(struct http, fields));
    http_parser_init(&http->parser, type);
    http->parser.data = http;
    http->field_count = 0;
    http->in_value = true;
}

size_t http_feed(struct http *http, const uint8_t *data, size_t size)
{
    static const http_parser_settings settings = {
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_message_complete = on_end,
    };

    if (http->done || http->failed)
        return 0;
    http->feeding = (const char *)data;
    size_t parsed = http_parser_execute(&http->parser, &settings, http->feeding, size);

    parsed = MIN(parsed, size); /* it answers 1 to an early end */
    http->size += parsed;
    http->failed = !http->done && (!size || parsed < size || http->parser.http_errno != HPE_OK);
    return parsed;
}

static bool span_is(struct span span, const uint8_t *message, const char *text)
{
    return span.size == strlen(text) &&
           strncasecmp((const char *)message + span.at, text, span.size) == 0;
}

const struct field *http_field(const struct http *http, const uint8_t *message, const char *name)
{
    for (size_t i = 0; i < http->field_count; i++)
        if (span_is(http->fields[i].name, message, name))
            return &http->fields[i];
    return NULL;
}

bool http_field_is(const struct http *http, const uint8_t *message, const char *name,
                   const char *value)
{
    const struct field *field = http_field(http, message, name);

    return field && span_is(field->value, message, value);
}
