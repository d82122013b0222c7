/* What one thread has read from the network and another has yet to take. Neither waits for the
 * other. */
#pragma once

#include "tunnel/batch.h"

#include <stdatomic.h>

#define BACKLOG_BYTES (8 * MIB)

struct backlog {
    int bell; /* an eventfd, which is readable when there may be something to take */
    size_t slot_size, slot_count;
    struct datagram *datagrams;
    uint8_t *memory;
    atomic_size_t head, tail;
};

/* False if the process is out of descriptors. There is then nothing to free. */
bool backlog_init(struct backlog *backlog, size_t slot_size);
void backlog_free(struct backlog *backlog);

/* For the thread that reads the network. It rings after it has added. */
size_t backlog_room(const struct backlog *backlog);
/* A datagram that does not fit is lost, as it would be at a full socket. */
void backlog_add(struct backlog *backlog, const struct datagram *datagram);
void backlog_ring(struct backlog *backlog);

/* As udp_peek and udp_drop. */
const struct datagram *backlog_peek(struct backlog *backlog);
void backlog_drop(struct backlog *backlog);
