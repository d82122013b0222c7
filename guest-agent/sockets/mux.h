/* Constant mode: TCP connections as frames within one session, so that opening and closing them
 * never shows. Both ends of gpace use it. Each connection has its own window, and a frame that
 * arrives can therefore always be taken. */
#pragma once

#include "sockets/loop.h"
#include "sockets/target.h"
#include "tunnel/buffer.h"

enum {
    MUX_CHANNELS_MAX = 256,
};

struct mux {
    struct loop *loop;
    struct target *upstream; /* where the guest's end dials; NULL at the client */
    /* The largest frame that can be sent now, and the sending of one that fits. */
    size_t (*room)(struct mux *mux);
    void (*send)(struct mux *mux, const uint8_t *frame, size_t size);

    LIST_HEAD(, channel) channels;
    size_t count;
    uint32_t next_id;
    bool restart_owed; /* a guest that has restarted tells the client that its channels are gone */
};

void mux_accept(struct mux *mux, int fd);
void mux_receive(struct mux *mux, const uint8_t *frame, size_t size);
/* Sends what is owed and decides what to wait for. Call it before each loop_wait. */
void mux_pump(struct mux *mux);
/* Drops every connection, and tells the other end nothing. */
void mux_close(struct mux *mux);
