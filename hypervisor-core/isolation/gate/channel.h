/* An encrypted stream of messages between a replica and its set's ingress. It never blocks.
 *
 * Everything is framed by a counter (u64) and the size of what follows (u32). The first frame each
 * way is Noise NNpsk0 under the set's key. Each later one seals a kind (u8) and a body. */
#pragma once

#include "isolation/gate/parcel.h"
#include "tunnel/noise.h"

/* A step's output is at most the guest's ring and its frames, each with a larger header. */
#define MESSAGE_MAX (32 * MIB)

enum message_kind {
    /* From a replica. */
    MESSAGE_HELLO = 1,    /* its member number */
    MESSAGE_RESULT = 2,   /* struct result, then the parcel that the step gave */
    MESSAGE_PROPOSAL = 3, /* a step, for the oldest input that it has not answered */
    /* To a replica. */
    MESSAGE_GENESIS = 4,  /* struct genesis */
    MESSAGE_START = 5,    /* the ns by which its clock jumps, to make up for the boot */
    MESSAGE_INPUT = 6,    /* a parcel */
    MESSAGE_DELIVERY = 7, /* the median step, for the oldest input that has none */
    MESSAGE_HORIZON = 8,  /* the first step that it may not begin yet */
};

struct message {
    enum message_kind kind;
    struct span body; /* lasts until the channel next reads */
};

struct channel {
    int fd;
    bool initiator, keyed;
    bool trusted; /* a message has opened, so the peer holds the key and is no replay */
    bool broken;
    struct noise noise;
    struct cipher sealing, opening;
    uint64_t sent, received;
    struct buffer in, out;
};

void channel_open(struct channel *channel, int fd, const uint8_t key[KEY_SIZE], bool initiator);
void channel_close(struct channel *channel);
/* The events to poll for. */
short channel_events(const struct channel *channel);
void channel_read(struct channel *channel);
bool channel_next(struct channel *channel, struct message *message);
void channel_send(struct channel *channel, enum message_kind kind, struct span body);
void channel_send_number(struct channel *channel, enum message_kind kind, uint64_t number);
void channel_flush(struct channel *channel);

/* False unless the body is one u64. */
bool message_number(const struct message *message, uint64_t *number);
