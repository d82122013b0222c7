/* Waiting on many descriptors, to the microsecond. */
#pragma once

#include "tunnel/base.h"

#include <sys/epoll.h>

struct watch {
    int fd;
    uint32_t events; /* what is being waited for */
    void (*ready)(struct watch *watch);
};

struct loop {
    int fd;
    struct epoll_event pending[64];
    int pending_count;
    struct watch stop;
    bool stopped;
};

/* `stopped` becomes true at SIGTERM or SIGINT. Call it before any thread is started. */
void loop_init(struct loop *loop);
/* With no events, the watch is not called again, even by the loop_wait that is running, and may be
 * freed. */
void loop_want(struct loop *loop, struct watch *watch, uint32_t events);
void loop_close(struct loop *loop, struct watch *watch);
/* Calls the watches that are ready, after waiting for one until `deadline`. */
void loop_wait(struct loop *loop, nanos deadline);
