#include "http/http.h"

#include <strings.h>

static bool is_blank(int byte)
{
    return byte == ' ' || byte == '\t';
}

static void extend(const struct http *http, struct span *span, const char *at, size_t size)
{
    size_t from = http->size + (size_t)(at - http->feeding);

    if (!size)
        return;
    if (!span->size)
        span->at = (uint32_t)from;
    span->size = (uint32_t)(from + size - span->at);
}

static int on_target(llhttp_t *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    extend(http, &http->target, at, size);
    return 0;
}

static int on_target_end(llhttp_t *parser)
{
    ((struct http *)parser->data)->target_done = true;
    return 0;
}

static int on_reason(llhttp_t *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    extend(http, &http->reason, at, size);
    return 0;
}

static int on_name(llhttp_t *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    if (http->head_done)
        return 0; /* a trailer */
    if (!http->in_field) {
        http->head_too_large = http->field_count == HTTP_FIELDS_MAX;
        if (http->head_too_large || !size)
            return -1;
        http->fields[http->field_count++] = (struct field){0};
        http->in_field = true;
    }
    extend(http, &http->fields[http->field_count - 1].name, at, size);
    return 0;
}

static int on_name_end(llhttp_t *parser)
{
    ((struct http *)parser->data)->in_field = false;
    return 0;
}

static int on_value(llhttp_t *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    while (size && is_blank(at[size - 1]))
        size--;
    if (!http->head_done && http->field_count)
        extend(http, &http->fields[http->field_count - 1].value, at, size);
    return 0;
}

static int on_head(llhttp_t *parser)
{
    struct http *http = parser->data;
    unsigned status = parser->status_code;

    if (parser->http_major != 1)
        return -1;
    http->head_done = true;
    http->stated_length = parser->content_length;
    /* These may state a length, and still have no body. */
    if (http->answers_head || status / 100 == 1 || status == HTTP_STATUS_NO_CONTENT ||
        status == HTTP_STATUS_NOT_MODIFIED) {
        http->body_skipped = parser->content_length || parser->flags & F_TRANSFER_ENCODING;
        parser->flags |= F_SKIPBODY;
    }
    http->keep_alive = llhttp_should_keep_alive(parser);
    return 0;
}

static int on_body(llhttp_t *parser, const char *at, size_t size)
{
    struct http *http = parser->data;

    if (http->body)
        buffer_append(http->body, at, size);
    return 0;
}

static int on_end(llhttp_t *parser)
{
    ((struct http *)parser->data)->done = true;
    return HPE_PAUSED;
}

void http_init(struct http *http, llhttp_type_t type)
{
    static const llhttp_settings_t settings = {
        .on_url = on_target,
        .on_url_complete = on_target_end,
        .on_status = on_reason,
        .on_header_field = on_name,
        .on_header_field_complete = on_name_end,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };

    memset(http, 0, offsetof(struct http, fields));
    llhttp_init(&http->parser, type, &settings);
    http->parser.data = http;
    http->target_done = type == HTTP_RESPONSE;
}

static void execute(struct http *http, const void *data, size_t size)
{
    http->feeding = data;
    llhttp_errno_t outcome = llhttp_execute(&http->parser, data, size);

    http->failed = outcome != HPE_OK && !http->done;
    if (http->done)
        size = (size_t)(llhttp_get_error_pos(&http->parser) - http->feeding);
    http->size += size;
}

/* Version 8 of llhttp takes a folded line, and in places a bare CR or LF, even in strict mode. */
static bool lines_are_plain(struct http *http, const uint8_t *data, size_t size)
{
    for (size_t i = 0; i < size; http->last_byte = data[i++])
        if ((http->last_byte == '\r') != (data[i] == '\n') ||
            (http->last_byte == '\n' && is_blank(data[i])))
            return false;
    return true;
}

/* Takes one line at most, so that the head's end is known. */
static void feed_head(struct http *http, const uint8_t *data, size_t size)
{
    size_t part = 1;

    while (part < size && data[part - 1] != '\n' &&
           (http->target_done || (data[part - 1] | data[part]) < 0x80))
        part++;
    http->head_too_large = http->size + part > HTTP_HEAD_MAX;
    http->failed = http->head_too_large || !lines_are_plain(http, data, part);
    /* ffmpeg and curl send UTF-8 in a target, which strict llhttp refuses. So llhttp is fed an "x"
     * in place of each such byte. */
    if (!http->failed)
        execute(http, !http->target_done && data[0] >= 0x80 ? (const uint8_t *)"x" : data, part);
    http->head_size = http->size;
}

size_t http_feed(struct http *http, const uint8_t *data, size_t size)
{
    size_t before = http->size;

    if (!size && !http->done && !http->failed) {
        llhttp_finish(&http->parser);
        http->failed = !http->done;
    }
    for (size_t at = 0; at < size && !http->done && !http->failed; at = http->size - before)
        http->head_done ? execute(http, data + at, size - at)
                        : feed_head(http, data + at, size - at);
    return http->size - before;
}

bool http_span_is(struct span span, const uint8_t *message, const char *text)
{
    return span.size == strlen(text) &&
           strncasecmp((const char *)message + span.at, text, span.size) == 0;
}

bool http_span_holds(struct span span, const uint8_t *message, const char *text)
{
    uint32_t size = (uint32_t)strlen(text);

    for (uint32_t at = 0; at + size <= span.size; at++)
        if (http_span_is((struct span){span.at + at, size}, message, text))
            return true;
    return false;
}

char *http_span_text(struct span span, const uint8_t *message)
{
    return must(strndup((const char *)message + span.at, span.size));
}

const struct field *http_field(const struct http *http, const uint8_t *message, const char *name)
{
    for (size_t i = 0; i < http->field_count; i++)
        if (http_span_is(http->fields[i].name, message, name))
            return &http->fields[i];
    return NULL;
}

bool http_field_is(const struct http *http, const uint8_t *message, const char *name,
                   const char *value)
{
    const struct field *field = http_field(http, message, name);

    return field && http_span_is(field->value, message, value);
}

static bool lists(struct span list, struct span name, const uint8_t *message)
{
    const char *text = (const char *)message;

    for (uint32_t from = list.at, to, end = list.at + list.size; from < end; from = to + 1) {
        for (to = from; to < end && text[to] != ',' && !is_blank(text[to]);)
            to++;
        if (to - from == name.size && strncasecmp(text + from, text + name.at, name.size) == 0)
            return true;
    }
    return false;
}

bool http_hop_by_hop(const struct http *http, const uint8_t *message, const struct field *field)
{
    static const char *const names[] = {
        "connection",          "http2-settings",   "keep-alive", "proxy-authenticate",
        "proxy-authorization", "proxy-connection", "te",         "upgrade",
    };

    if (http_span_is(field->name, message, "content-length") ||
        http_span_is(field->name, message, "transfer-encoding"))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_span_is(field->name, message, names[i]))
            return true;
    for (const struct field *each = http->fields; each < http->fields + http->field_count; each++)
        if (http_span_is(each->name, message, "connection") &&
            lists(each->value, field->name, message))
            return true;
    return false;
}

void http_refusal(struct buffer *to, llhttp_status_t status, const char *code, const char *text,
                  bool answers_head)
{
    buffer_print(to,
                 "HTTP/1.1 %d %s\r\nContent-Type: text/plain; charset=utf-8\r\n"
                 "Content-Length: %zu\r\nCache-Control: no-store\r\n"
                 "X-Evenwire-Error: %s\r\nConnection: close\r\n\r\n",
                 status, code, strlen(text) + 1, code);
    if (!answers_head)
        buffer_print(to, "%s\n", text);
}
