/* A parcel is all that crosses the gate in one direction at one boundary: records with the ring's
 * header, and no padding. */
#pragma once

#include "ring/ring.h"
#include "tunnel/buffer.h"

/* Kinds below these are the ring's own, and pass through unread. */
enum {
    ITEM_FRAME = 256,   /* an Ethernet frame */
    ITEM_ENTROPY = 257, /* to the guest: random bytes */
    ITEM_OPENED = 258,  /* from the guest: it has opened its ring */
};

/* Input that a guest has not taken yet. The rest waits outside. */
#define INPUT_BACKLOG_MAX (2 * MIB)
/* Output that HyPace has not taken yet. Past this the guest's time stands still. */
#define OUTPUT_BACKLOG_MAX (16 * MIB)

struct item {
    struct record record;
    const uint8_t *payload;
};

/* Bytes that belong to someone else. */
struct span {
    const uint8_t *data;
    size_t size;
};

static inline struct span span_of(const struct buffer *buffer)
{
    return (struct span){buffer_data(buffer), buffer->size};
}

void parcel_add(struct buffer *parcel, uint32_t kind, uint64_t id, const void *payload,
                size_t size);
/* Moves `rest` past its first item. False at the end, and at an item that is cut short. */
bool parcel_next(struct span *rest, struct item *item);
/* Adds the ring's records until the parcel has `limit` bytes. */
void parcel_from_ring(struct buffer *parcel, struct ring *ring, size_t limit);
/* Moves records from the front of the parcel while they fit. Returns whether any did. */
bool parcel_to_ring(struct buffer *parcel, struct ring *ring);
