/* A message on its way in. It is complete when every number has arrived, real or dummy. In
 * constant mode it is a stream, read as it comes from a circular buffer. */
#pragma once

#include "tunnel/ranges.h"
#include "tunnel/wire.h"

/* Works like realloc, and frees at size 0. It may fail: the message is then counted, not kept. */
typedef void *resize_fn(void *data, size_t size);
void *heap_resize(void *data, size_t size);

struct inbound {
    struct ranges numbers; /* each marked with the offset at which its payload ends */
    uint32_t total;
    bool is_stream;
    resize_fn *resize;
    uint8_t *data;
    size_t capacity;
    uint64_t consumed;
    enum verdict verdict;
};

/* What became of a cell. A refused one is not acknowledged, so it comes again. */
enum intake {
    INTAKE_NEW,
    INTAKE_REPEAT,
    INTAKE_REFUSED,
};

void inbound_init(struct inbound *message, resize_fn *resize);
void inbound_init_stream(struct inbound *message, uint32_t cells, size_t capacity);
void inbound_free(struct inbound *message);
/* `room` is what one cell can carry. */
enum intake inbound_accept(struct inbound *message, const struct cell *cell, size_t room);

static inline bool inbound_complete(const struct inbound *message)
{
    return message->total && ranges_prefix(&message->numbers).end == message->total;
}

/* The bytes that have arrived with none missing before them. */
static inline uint64_t inbound_size(const struct inbound *message)
{
    return ranges_prefix(&message->numbers).mark;
}

void inbound_read(const struct inbound *message, uint64_t offset, uint8_t *to, size_t size);
