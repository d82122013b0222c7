/* Stands in for a large socket buffer where the system allows only a small one. A thread moves each
 * datagram from the socket to a backlog. It does the same work for every cell and waits for nothing
 * else, so work on a response cannot make the socket overflow. */
#pragma once

#include "connect/backlog.h"
#include "io/udp.h"

#include <pthread.h>

struct drain {
    struct udp *udp; /* only the thread reads from it */
    pthread_t thread;
    int stop; /* an eventfd */
    struct backlog backlog;
};

/* How many cells may be in flight to a drain, which leaves room for acknowledgements. */
uint32_t drain_window(const struct drain *drain);
/* NULL if the process is out of descriptors. */
struct drain *drain_start(struct udp *udp, uint32_t cell_size);
/* It accepts NULL. */
void drain_stop(struct drain *drain);
