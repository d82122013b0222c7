/* Datagrams in, and batches of datagrams out: the core's whole view of the network. */
#pragma once

#include "tunnel/wire.h"

/* The far address, and the near one that it wrote to. The core only copies and compares these. */
struct peer {
    uint8_t remote[16], local[16];
    uint32_t scope, port;
};

static inline bool peer_equal(const struct peer *a, const struct peer *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

struct datagram {
    uint8_t *data; /* opened in place */
    size_t size;
    struct peer peer;
    nanos stamp; /* when the kernel saw it arrive */
};

enum {
    /* What one GSO message may hold. */
    TRAIN_CELLS_MAX = 64,
    TRAIN_BYTES_MAX = 65000,
    /* Starting a message costs the kernel about as much as this many cells within one. */
    TRAIN_COST_CELLS = 5,
};

/* Datagrams of one size for one peer, back to back. */
struct train {
    struct peer peer;
    uint8_t *data;
    size_t size, count;
};

/* What leaves at one boundary. Its cost counts every cell as real, and is in bytes: a datagram
 * costs its size, but no less than a default cell. */
struct batch {
    nanos release;
    size_t cost, capacity;
    size_t limit; /* no datagram is added once the cost has reached this */
    uint8_t *data;
    size_t used;
    struct train *trains;
    size_t train_count;
};

void batch_init(struct batch *batch, size_t cells);
void batch_free(struct batch *batch);
void batch_reset(struct batch *batch, nanos release);
/* Room for one more datagram. The batch must not be full. */
uint8_t *batch_add(struct batch *batch, const struct peer *peer, size_t size);

static inline size_t datagram_cost(size_t size)
{
    return MAX(size, CELL_SIZE_DEFAULT);
}

static inline bool batch_full(const struct batch *batch)
{
    return batch->cost >= batch->limit;
}
