/* Both ends of a replica's channel, on a socket pair. */
#pragma once

#include "check.h"
#include "isolation/gate/channel.h"

#include <sys/socket.h>

struct channels {
    struct channel replica, ingress;
};

/* Returns whether a message came out at the other end. */
static inline bool carry(struct channel *from, struct channel *to, struct message *message)
{
    do {
        channel_flush(from);
        channel_read(to);
        if (channel_next(to, message))
            return true;
    } while (from->out.size && !to->broken);
    return false;
}

static inline void channels_open(struct channels *channels, uint8_t replica_key,
                                 uint8_t ingress_key)
{
    struct message message;
    int ends[2];

    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    channel_open(&channels->replica, ends[0], (uint8_t[KEY_SIZE]){replica_key}, true);
    channel_open(&channels->ingress, ends[1], (uint8_t[KEY_SIZE]){ingress_key}, false);
    CHECK(!carry(&channels->replica, &channels->ingress, &message));
    CHECK(!carry(&channels->ingress, &channels->replica, &message));
}

static inline void channels_close(struct channels *channels)
{
    channel_close(&channels->replica);
    channel_close(&channels->ingress);
}
