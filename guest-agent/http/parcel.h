/* A parcel is one WebSocket message to or from a gateway: datagrams, each after its length. */
#pragma once

#include "tunnel/batch.h"
#include "tunnel/buffer.h"

enum {
    PARCEL_MAX = 65536,
    PARCEL_PREFIX_SIZE = 2,
};

/* False if the parcel has no room for it. */
static inline bool parcel_add(struct buffer *parcel, const uint8_t *datagram, size_t size)
{
    uint8_t prefix[PARCEL_PREFIX_SIZE];

    if (parcel->size + sizeof prefix + size > PARCEL_MAX)
        return false;
    store_le(prefix, sizeof prefix, size);
    buffer_append(parcel, prefix, sizeof prefix);
    buffer_append(parcel, datagram, size);
    return true;
}

/* Points `datagram` at the first one in these bytes, and returns how many bytes it takes up.
 * Returns 0 if they do not start with a whole one. */
static inline size_t parcel_take(struct datagram *datagram, uint8_t *parcel, size_t size)
{
    if (size < PARCEL_PREFIX_SIZE)
        return 0;
    datagram->data = parcel + PARCEL_PREFIX_SIZE;
    datagram->size = (size_t)load_le(parcel, PARCEL_PREFIX_SIZE);
    return datagram->size <= size - PARCEL_PREFIX_SIZE ? PARCEL_PREFIX_SIZE + datagram->size : 0;
}
