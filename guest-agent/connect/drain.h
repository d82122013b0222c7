/* Stands in for a large socket buffer where the system allows only a small one. A thread moves each
 * datagram from the socket to a ring. It does the same work for every cell and waits for nothing
 * else, so work on a response cannot make the socket overflow. */
#pragma once

#include "io/udp.h"

#include <pthread.h>
#include <stdatomic.h>

struct drain {
    struct udp *udp; /* only the thread reads from it */
    pthread_t thread;
    int ready, stop; /* eventfds. `ready` is readable when the ring may have a datagram */
    size_t cell_size, slot_count;
    struct datagram *datagrams;
    uint8_t *memory;
    atomic_size_t head, tail;
};

/* How many cells may be in flight to a drain, which leaves room for acknowledgements. */
uint32_t drain_window(uint32_t cell_size);
/* NULL if the process is out of descriptors. */
struct drain *drain_start(struct udp *udp, uint32_t cell_size);
/* It accepts NULL. */
void drain_stop(struct drain *drain);

/* As udp_peek and udp_drop. */
const struct datagram *drain_peek(struct drain *drain);
void drain_drop(struct drain *drain);
