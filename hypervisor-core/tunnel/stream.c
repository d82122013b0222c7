#include "tunnel/stream.h"

size_t stream_capacity(const struct welcome *terms, uint32_t cell_size)
{
    uint64_t half_a_second = (uint64_t)(SECOND / 2 / terms->spacing_ns) * cell_size;

    return (size_t)MIN(MAX(half_a_second, 64 * KIB), 8 * MIB);
}

void stream_init(struct inbound *in, struct outbound *out, const struct welcome *terms,
                 uint32_t cell_size, nanos anchor)
{
    size_t capacity = stream_capacity(terms, cell_size);
    struct run run = {.count = terms->cells, .spacing_ns = terms->spacing_ns};
    struct schedule schedule = {.runs = &run, .run_count = 1, .cells = terms->cells};

    inbound_init_stream(in, terms->cells, capacity);
    outbound_init(out, EXCHANGE_FIRST, capacity);
    outbound_schedule(out, &schedule, anchor);
    out->consumed = &in->consumed;
}

enum intake stream_accept(struct inbound *in, struct outbound *out, const struct cell *cell,
                          size_t room)
{
    outbound_credit(out, cell->total);
    return inbound_accept(in, cell, room);
}

bool stream_put(struct outbound *out, const uint8_t *frame, size_t size)
{
    uint8_t prefix[FRAME_PREFIX_SIZE];

    if (size > FRAME_MAX || FRAME_PREFIX_SIZE + size > outbound_room(out))
        return false;
    store_le(prefix, sizeof prefix, size);
    outbound_write(out, prefix, sizeof prefix);
    outbound_write(out, frame, size);
    return true;
}

bool stream_take(struct inbound *in, uint8_t frame[FRAME_MAX], size_t *size)
{
    uint8_t prefix[FRAME_PREFIX_SIZE];
    uint64_t arrived = inbound_size(in);

    if (arrived < in->consumed + sizeof prefix)
        return false;
    inbound_read(in, in->consumed, prefix, sizeof prefix);
    *size = (size_t)load_le(prefix, sizeof prefix);
    if (*size > FRAME_MAX || arrived < in->consumed + sizeof prefix + *size)
        return false;
    inbound_read(in, in->consumed + sizeof prefix, frame, *size);
    in->consumed += sizeof prefix + *size;
    return true;
}
