#include "gpace/request.h"

#include "gpace/name.h"

#include <ctype.h>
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
    request->is_manifest = has_suffix(name, size, ".mpd") || has_suffix(name, size, ".m3u8");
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
    if (request->range.size && message[request->range.at + request->range.size - 1] != '-')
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

static void insert_one(struct request *request, uint32_t at)
{
    request->message = must(realloc(request->message, request->size + 1));
    memmove(request->message + at + 1, request->message + at, request->size++ - at);
    request->message[at] = '1';
    request->target.size++;
    request->range.at += request->range.size != 0;
}

void request_advance(struct request *request, int counter)
{
    struct span digits = digits_of(request, counter);
    uint32_t at = digits.at + digits.size;

    while (at > digits.at && request->message[at - 1] == '9')
        request->message[--at] = '0';
    if (at > digits.at)
        request->message[at - 1]++;
    else
        insert_one(request, at);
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
