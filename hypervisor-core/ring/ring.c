#include "ring/ring.h"

#define RING_MAGIC 0x474e4952575645U /* "EVWRING" */

_Static_assert(sizeof(struct record) == RECORD_HEADER_SIZE, "a record's header has no padding");
_Static_assert(sizeof(struct ring_header) <= RING_HEADER_SIZE, "the header fits its page");
_Static_assert(offsetof(struct ring_header, blur) == 768, "see docs/reference/hypace.md");

static uint64_t record_span(uint64_t size)
{
    return RECORD_HEADER_SIZE + howmany(size, RECORD_HEADER_SIZE) * RECORD_HEADER_SIZE;
}

static uint64_t aligned(uint64_t index)
{
    return index - index % RECORD_HEADER_SIZE;
}

static void skip_unread(struct ring *ring)
{
    ring->in.own = aligned(atomic_load(&ring->in.indices->head));
    atomic_store(&ring->in.indices->tail, ring->in.own);
}

static void attach(struct ring *ring, void *memory, size_t size, bool is_host)
{
    struct ring_header *header = memory;
    size_t queue_size = (size - RING_HEADER_SIZE) / 2;
    struct queue to_guest = {&header->to_guest, (uint8_t *)memory + RING_HEADER_SIZE, 0};
    struct queue to_host = {&header->to_host, to_guest.data + queue_size, 0};

    *ring = (struct ring){
        .header = header,
        .size = size,
        .queue_size = queue_size,
        .in = is_host ? to_host : to_guest,
        .out = is_host ? to_guest : to_host,
    };
    ring->out.own = aligned(atomic_load(&ring->out.indices->head));
    skip_unread(ring);
}

bool ring_size_valid(size_t size)
{
    return size >= RING_SIZE_MIN && size <= RING_SIZE_MAX && powerof2(size);
}

void ring_open_host(struct ring *ring, void *memory, size_t size)
{
    struct ring_header *header = memory;

    if (atomic_load(&header->magic) != RING_MAGIC ||
        atomic_load(&header->version) != RING_VERSION) {
        memset(memory, 0, RING_HEADER_SIZE);
        atomic_store(&header->version, RING_VERSION);
        atomic_store(&header->magic, RING_MAGIC);
    }
    attach(ring, memory, size, true);
}

enum ring_state ring_open_guest(struct ring *ring, void *memory, size_t size)
{
    struct ring_header *header = memory;

    if (atomic_load(&header->magic) != RING_MAGIC)
        return RING_UNFORMATTED;
    if (atomic_load(&header->version) != RING_VERSION)
        return RING_OTHER_VERSION;
    attach(ring, memory, size, false);
    atomic_store(&header->guest_boots, atomic_load(&header->guest_boots) + 1);
    return RING_OPEN;
}

static size_t free_bytes(const struct ring *ring)
{
    uint64_t used = ring->out.own - atomic_load(&ring->out.indices->tail);

    return used > ring->queue_size ? 0 : aligned(ring->queue_size - used);
}

size_t ring_room(const struct ring *ring)
{
    size_t available = free_bytes(ring);

    return available > RECORD_HEADER_SIZE ? available - RECORD_HEADER_SIZE : 0;
}

bool ring_all_read(const struct ring *ring, uint64_t *position)
{
    *position = atomic_load(&ring->out.indices->tail);
    return *position == ring->out.own;
}

uint64_t ring_arrived(const struct ring *ring)
{
    return atomic_load(&ring->in.indices->head);
}

bool ring_put(struct ring *ring, enum record_kind kind, uint64_t id, const void *payload,
              size_t size)
{
    struct record record = {(uint32_t)size, kind, id};
    struct queue *out = &ring->out;

    if (size > RECORD_MAX || record_span(size) > free_bytes(ring))
        return false;
    circular_write(out->data, ring->queue_size, out->own, &record, sizeof record);
    if (size)
        circular_write(out->data, ring->queue_size, out->own + sizeof record, payload, size);
    out->own += record_span(size);
    atomic_store_explicit(&out->indices->head, out->own, memory_order_release);
    return true;
}

enum peeked ring_peek(struct ring *ring, struct record *record)
{
    struct queue *in = &ring->in;
    uint64_t unread = atomic_load_explicit(&in->indices->head, memory_order_acquire) - in->own;

    if (!unread)
        return PEEKED_NOTHING;
    circular_read(in->data, ring->queue_size, in->own, record, sizeof *record);
    /* Without this the compiler could read the shared bytes again in place of the copy. */
    atomic_signal_fence(memory_order_seq_cst);
    if (unread <= ring->queue_size && record->size <= RECORD_MAX &&
        record_span(record->size) <= unread)
        return PEEKED_RECORD;
    skip_unread(ring);
    return PEEKED_FAULT;
}

void ring_take(struct ring *ring, const struct record *record, void *payload)
{
    struct queue *in = &ring->in;

    if (payload)
        circular_read(in->data, ring->queue_size, in->own + sizeof *record, payload, record->size);
    in->own += record_span(record->size);
    atomic_store(&in->indices->tail, in->own);
}
