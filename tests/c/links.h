/* Both ends of a replica's link, on a socket pair. */
#pragma once

#include "check.h"
#include "isolation/gate/link.h"

#include <sys/socket.h>

struct links {
    struct link replica, ingress;
};

/* Returns whether a message came out at the other end. */
static inline bool carry(struct link *from, struct link *to, struct message *message)
{
    do {
        link_flush(from);
        link_read(to);
        if (link_next(to, message))
            return true;
    } while (from->out.size && !to->broken);
    return false;
}

static inline void links_open(struct links *links, uint8_t replica_key, uint8_t ingress_key)
{
    struct message message;
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    link_open(&links->replica, ends[0], (uint8_t[KEY_SIZE]){replica_key}, true);
    link_open(&links->ingress, ends[1], (uint8_t[KEY_SIZE]){ingress_key}, false);
    CHECK(!carry(&links->replica, &links->ingress, &message));
    CHECK(!carry(&links->ingress, &links->replica, &message));
}

static inline void links_close(struct links *links)
{
    link_close(&links->replica);
    link_close(&links->ingress);
}
