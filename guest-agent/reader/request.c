#include "reader/request.h"

#include "http/compose.h"
#include "reader/name.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <strings.h>

static bool has_suffix(const char *name, size_t size, const char *suffix)
{
    size_t length = strlen(suffix);

    return size >= length && strncasecmp(name + size - length, suffix, length) == 0;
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

static bool spans_equal(const struct request *a, struct span of_a, const struct request *b,
                        struct span of_b)
{
    return of_a.size == of_b.size &&
           memcmp(a->message + of_a.at, b->message + of_b.at, of_a.size) == 0;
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

/* Puts `text` in place of `old`, which lies within the target or the range. */
static void splice(struct request *request, struct span *within, struct span old, const char *text)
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
}

void request_set_bytes(struct request *request, struct bytes bytes)
{
    char value[sizeof "bytes=18446744073709551615-18446744073709551615"];

    if (!request->range.size)
        request_rewrite(request, (const char *const[]){"range", NULL}, "Range: bytes=0-\r\n");
    if (!request->range.size)
        return;
    snprintf(value, sizeof value, "bytes=%" PRIu64 "-%" PRIu64, bytes.first, bytes.end - 1);
    splice(request, &request->range, request->range, value);
    read_name(request);
}

/* Counters. */

static uint32_t path_end(const struct request *request)
{
    const uint8_t *query = memchr(request->message + request->target.at, '?', request->target.size);

    return query ? (uint32_t)(query - request->message) : request->target.at + request->target.size;
}

/* The digits of a counter. If the path has no such number, the span is empty and at its end. */
static struct span digits_of(const struct request *request, int counter)
{
    const uint8_t *message = request->message;
    uint32_t end = path_end(request);

    for (uint32_t at = request->target.at; at < end;) {
        uint32_t from = at;

        while (at < end && isdigit(message[at]))
            at++;
        if (at == from)
            at += message[at] == '%' ? 3 : 1; /* the digits of an escape are no number */
        else if (counter-- == 0)
            return (struct span){from, at - from};
    }
    return (struct span){end, 0};
}

int request_counter(const struct request *request)
{
    const uint8_t *message = request->message;
    uint32_t end = path_end(request), stem_end = end;
    int counter = NO_COUNTER;

    /* Some players ask for a whole file as "bytes=0-". */
    if (request_bytes(request).end != TO_THE_END)
        return NO_COUNTER;
    for (uint32_t at = request->target.at; at < end; at++)
        if (message[at] == '.' || message[at] == '/')
            stem_end = message[at] == '.' ? at : end;
    while (digits_of(request, counter + 1).at < stem_end)
        counter++;
    return counter;
}

int request_counter_between(const struct request *a, const struct request *b)
{
    for (int counter = 0; digits_of(a, counter).size; counter++)
        if (!spans_equal(a, digits_of(a, counter), b, digits_of(b, counter)))
            return counter;
    return NO_COUNTER;
}

static void add_one(struct request *request, int counter)
{
    struct span digits = digits_of(request, counter);
    uint32_t at = digits.at + digits.size;

    while (at > digits.at && request->message[at - 1] == '9')
        request->message[--at] = '0';
    if (at > digits.at)
        request->message[at - 1]++;
    else
        splice(request, &request->target, (struct span){at, 0}, "1");
}

void request_advance(struct request *request, int counter)
{
    add_one(request, counter);
    read_name(request);
}

static struct span before(const struct request *request, struct span digits)
{
    return (struct span){request->target.at, digits.at - request->target.at};
}

static struct span after(const struct request *request, struct span digits)
{
    return (struct span){digits.at + digits.size, path_end(request) - digits.at - digits.size};
}

bool request_akin(const struct request *a, const struct request *b, int counter)
{
    struct span in_a = digits_of(a, counter), in_b = digits_of(b, counter);

    return spans_equal(a, before(a, in_a), b, before(b, in_b)) &&
           spans_equal(a, after(a, in_a), b, after(b, in_b));
}

bool request_follows(const struct request *a, const struct request *b, int counter)
{
    struct request next;

    if (!request_akin(a, b, counter))
        return false;
    if (counter == NO_COUNTER)
        return request_bytes(a).end == request_bytes(b).first;
    request_copy(&next, a);
    add_one(&next, counter);
    bool follows = spans_equal(&next, digits_of(&next, counter), b, digits_of(b, counter));

    request_free(&next);
    return follows;
}
