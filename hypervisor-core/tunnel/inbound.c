#include "tunnel/inbound.h"

enum {
    GAPS_MAX = 4096,
};

void *heap_resize(void *data, size_t size)
{
    if (size)
        return must(realloc(data, size));
    free(data);
    return NULL;
}

void inbound_init(struct inbound *message, resize_fn *resize)
{
    *message = (struct inbound){.resize = resize};
}

void inbound_init_stream(struct inbound *message, uint32_t cells, size_t capacity)
{
    *message = (struct inbound){
        .total = cells,
        .is_stream = true,
        .resize = heap_resize,
        .data = must(calloc(1, capacity)),
        .capacity = capacity,
    };
}

void inbound_free(struct inbound *message)
{
    ranges_free(&message->numbers);
    if (message->data)
        message->data = message->resize(message->data, 0);
}

/* The whole capacity is taken at the first cell, so that no reader can hold the sender back. */
static void reserve(struct inbound *message, uint32_t total, size_t room)
{
    message->total = total;
    message->capacity = total * room;
    if (message->verdict == VERDICT_NO_ROOM)
        return;
    uint8_t *data = message->resize(message->data, message->capacity);

    if (data)
        message->data = data;
    else
        message->verdict = VERDICT_NO_ROOM;
}

enum intake inbound_accept(struct inbound *message, const struct cell *cell, size_t room)
{
    if (ranges_has(&message->numbers, cell->number))
        return INTAKE_REPEAT;
    if (!message->is_stream && cell->total > message->total &&
        (uint64_t)cell->total * room <= CAPACITY_MAX)
        reserve(message, cell->total, room);

    uint64_t ahead = (uint32_t)(cell->offset - (uint32_t)message->consumed);
    uint64_t offset = message->consumed + ahead;
    bool fills_first_gap = cell->number == ranges_prefix(&message->numbers).end;

    if (cell->number >= message->total || ahead + cell->length > message->capacity ||
        (message->numbers.count >= GAPS_MAX && !fills_first_gap))
        return INTAKE_REFUSED;
    ranges_add(&message->numbers, cell->number, offset + cell->length);
    if (message->verdict == VERDICT_NO_ROOM)
        return INTAKE_NEW;
    circular_write(message->data, message->capacity, offset, cell->payload, cell->length);
    prefetch(message->data, message->capacity, offset + cell->length, room);
    if (cell->verdict != VERDICT_OK)
        message->verdict = cell->verdict;
    return INTAKE_NEW;
}

void inbound_read(const struct inbound *message, uint64_t offset, uint8_t *to, size_t size)
{
    circular_read(message->data, message->capacity, offset, to, size);
}
