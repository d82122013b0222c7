#include "reader/video/counter.h"

#include <ctype.h>
#include <stdio.h>

static bool spans_equal(const struct request *a, struct span of_a, const struct request *b,
                        struct span of_b)
{
    return of_a.size == of_b.size &&
           memcmp(a->message + of_a.at, b->message + of_b.at, of_a.size) == 0;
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

void request_advance(struct request *request, int counter)
{
    struct span digits = digits_of(request, counter);
    char *number = must(malloc(digits.size + 2));
    uint32_t at = digits.size;

    /* A zero in front takes the last carry, and is left out if it stays a zero. */
    snprintf(number, digits.size + 2, "0%.*s", (int)digits.size, request->message + digits.at);
    while (number[at] == '9')
        number[at--] = '0';
    number[at]++;
    request_splice(request, &request->target, digits, number + (number[0] == '0'));
    free(number);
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
    request_advance(&next, counter);
    bool follows = spans_equal(&next, digits_of(&next, counter), b, digits_of(b, counter));

    request_free(&next);
    return follows;
}
