#include "reader/request.h"

#include "http/compose.h"
#include "http/name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static bool has_suffix(const char *name, size_t size, const char *suffix)
{
    size_t length = strlen(suffix);

    return size >= length && strncasecmp(name + size - length, suffix, length) == 0;
}

static bool is_media(const char *name, size_t size)
{
    static const char *const suffixes[] = {
        ".aac", ".ac3", ".cmfa", ".cmfv", ".ec3", ".key",  ".m4a",    ".m4s",
        ".m4v", ".mp3", ".mp4",  ".ts",   ".vtt", ".webm", ".webvtt",
    };

    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (has_suffix(name, size, suffixes[i]))
            return true;
    return false;
}

/* Whether a browser asks for this name although no page names it. */
static bool is_icon(const char *name, size_t size)
{
    static const char favicon[] = "favicon.ico", apple[] = "apple-touch-icon";

    return (size == strlen(favicon) && memcmp(name, favicon, size) == 0) ||
           (size > strlen(apple) && memcmp(name, apple, strlen(apple)) == 0);
}

static void read_name(struct request *request)
{
    char *name = duplicate(request->message + request->target.at, request->target.size);
    size_t size = name_of_target(name, request->target.size);

    name_hashes(request->hashes, name, size, (const char *)request->message + request->range.at,
                request->range.size);
    request->manifest = has_suffix(name, size, ".mpd")    ? MANIFEST_DASH
                        : has_suffix(name, size, ".m3u8") ? MANIFEST_HLS
                                                          : MANIFEST_NONE;
    request->is_media = is_media(name, size);
    request->is_icon = is_icon(name, size);
    free(name);
}

void request_init(struct request *request, const struct http *parsed, const uint8_t *message)
{
    const struct field *range = http_field(parsed, message, "range");

    *request = (struct request){
        .message = duplicate(message, parsed->size),
        .size = parsed->size,
        .target = parsed->target,
        .range = range ? range->value : (struct span){0},
        .is_get = parsed->parser.method == HTTP_GET,
        .is_head = parsed->parser.method == HTTP_HEAD,
        .has_body = parsed->size > parsed->head_size,
    };
    read_name(request);
}

void request_copy(struct request *copy, const struct request *request)
{
    *copy = *request;
    copy->message = duplicate(request->message, request->size);
}

void request_free(struct request *request)
{
    free(request->message);
    *request = (struct request){0};
}

bool request_equal(const struct request *a, const struct request *b)
{
    return a->size == b->size && memcmp(a->message, b->message, a->size) == 0;
}

static void parse(struct http *parsed, const uint8_t *message, size_t size)
{
    http_init(parsed, HTTP_REQUEST);
    http_feed(parsed, message, size);
}

void request_parse(struct http *parsed, const struct request *request)
{
    parse(parsed, request->message, request->size);
}

void request_init_bare(struct request *request, const struct request *model)
{
    struct buffer message = {0};
    struct http parsed;

    request_parse(&parsed, model);
    const struct field *host = http_field(&parsed, model->message, "host");
    struct span value = host ? host->value : (struct span){0};

    buffer_print(&message, "GET / HTTP/1.1\r\nHost: %.*s\r\n\r\n", (int)value.size,
                 (const char *)model->message + value.at);
    parse(&parsed, buffer_data(&message), message.size);
    request_init(request, &parsed, buffer_data(&message));
    buffer_free(&message);
}

void request_rewrite(struct request *request, const char *const *omitted, const char *added)
{
    const uint8_t *old = request->message, *line_end = memchr(old + request->target.at, '\n',
                                                              request->size - request->target.at);
    struct buffer message = {0};
    struct http parsed;

    parse(&parsed, old, request->size);
    buffer_append(&message, old, (size_t)(line_end + 1 - old));
    compose_fields(&message, &parsed, old, omitted);
    buffer_print(&message, "%s\r\n", added);
    buffer_append(&message, old + parsed.head_size, request->size - parsed.head_size);
    parse(&parsed, buffer_data(&message), message.size);
    /* A request that has no room for another field stays as it was. */
    if (parsed.done) {
        request_free(request);
        request_init(request, &parsed, buffer_data(&message));
    }
    buffer_free(&message);
}

/* Byte ranges. */

static bool take_number(const char **at, const char *end, uint64_t *number)
{
    const char *from = *at;

    for (*number = 0; *at < end && isdigit((unsigned char)**at) && *number < BYTE_OFFSET_MAX; ++*at)
        *number = 10 * *number + (uint64_t)(**at - '0');
    return *at > from && *number < BYTE_OFFSET_MAX;
}

static struct bytes read_bytes(const char *at, const char *end)
{
    uint64_t first, last;

    if (!take_number(&at, end, &first) || at == end || *at++ != '-')
        return (struct bytes){0};
    if (at == end)
        return (struct bytes){first, TO_THE_END};
    if (!take_number(&at, end, &last) || at != end || last < first)
        return (struct bytes){0};
    return (struct bytes){first, last + 1};
}

struct bytes bytes_of_text(const char *text, size_t size)
{
    struct bytes bytes = read_bytes(text, text + size);

    return bytes.end == TO_THE_END ? (struct bytes){0} : bytes;
}

struct bytes request_bytes(const struct request *request)
{
    static const char unit[] = "bytes=";
    const char *value = (const char *)request->message + request->range.at;

    if (!request->range.size)
        return (struct bytes){0, TO_THE_END};
    if (request->range.size < strlen(unit) || strncasecmp(value, unit, strlen(unit)) != 0)
        return (struct bytes){0};
    return read_bytes(value + strlen(unit), value + request->range.size);
}

void request_splice(struct request *request, struct span *within, struct span old, const char *text)
{
    uint32_t size = (uint32_t)strlen(text), end = old.at + old.size;
    struct buffer message = {0};

    buffer_append(&message, request->message, old.at);
    buffer_append(&message, text, size);
    buffer_append(&message, request->message + end, request->size - end);
    free(request->message);
    request->message = message.memory;
    request->size = message.size;
    if (within == &request->target && request->range.size)
        request->range.at += size - old.size;
    within->size += size - old.size;
    read_name(request);
}

void request_set_bytes(struct request *request, struct bytes bytes)
{
    char value[sizeof "bytes=18446744073709551615-18446744073709551615"];

    if (!request->range.size)
        request_rewrite(request, (const char *const[]){"range", NULL}, "Range: bytes=0-\r\n");
    if (!request->range.size)
        return;
    snprintf(value, sizeof value, "bytes=%" PRIu64 "-%" PRIu64, bytes.first, bytes.end - 1);
    request_splice(request, &request->range, request->range, value);
}
