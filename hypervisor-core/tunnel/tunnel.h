/* One end of a tunnel: it seals the cells of its messages as their slots fall due, and opens and
 * acknowledges the peer's. The host and the client share all of this.
 *
 * Its timers, none of which looks at payload:
 *   slots        each message's schedule, paused while the window is closed
 *   ack_due      on a grid, a fixed time after the arrival stamp of the first cell not yet
 *                acknowledged; sooner after many cells, or one that is out of order
 *   recovery     RFC 9002's loss and probe timers
 */
#pragma once

#include "tunnel/batch.h"
#include "tunnel/cipher.h"
#include "tunnel/inbound.h"
#include "tunnel/recovery.h"

#define ACK_GRID (250 * MICROSECOND)

TAILQ_HEAD(outbound_list, outbound);

/* Cells go to `peer`. A candidate gets one challenge for each datagram that it sends, and becomes
 * the peer when it echoes the token. */
struct path {
    struct peer peer, candidate;
    uint64_t token; /* 0 while there is no candidate */
    bool challenge_owed;
    uint64_t echo; /* the token of the peer's challenge, or 0 */
};

struct tunnel {
    uint32_t index, cell_size;
    struct cipher sealing, opening;
    uint64_t counter;
    struct meter *meter;
    struct path path;
    nanos heard; /* the stamp of the last authentic datagram */

    struct ranges received; /* counters, marked with their stamps; also the replay window */
    nanos ack_due;
    uint32_t unacknowledged; /* cells */
    uint32_t window;         /* what acknowledgements say that this end can hold */

    struct outbound_list sending, finished;
    struct recovery recovery;
    nanos closed_since; /* NEVER while the window is open */
};

/* An opened cell that its owner has yet to take or refuse. */
struct arrival {
    struct cell cell;
    uint64_t counter;
    const struct datagram *datagram;
};

enum opened {
    OPENED_NOTHING, /* forged, replayed or malformed */
    OPENED_ACK,
    OPENED_CELL,
};

/* The caller then sets up both ciphers. */
void tunnel_init(struct tunnel *tunnel, uint32_t index, uint32_t cell_size, uint32_t peer_window,
                 struct meter *meter);
/* Messages belong to the tunnel's owner, who frees them. */
void tunnel_free(struct tunnel *tunnel);

/* `now` is when the datagram takes effect: a fixed delay after its stamp. */
enum opened tunnel_open(struct tunnel *tunnel, const struct header *header,
                        const struct datagram *datagram, nanos now, struct arrival *arrival);
void tunnel_settle(struct tunnel *tunnel, const struct arrival *arrival, enum intake intake,
                   nanos now);

/* Acknowledges what has arrived at the next point of the grid. */
void tunnel_acknowledge(struct tunnel *tunnel, nanos now);

/* The message must have its schedule. It moves to `finished` when every cell is acknowledged. */
void tunnel_send(struct tunnel *tunnel, struct outbound *message);
struct outbound *tunnel_take_finished(struct tunnel *tunnel);

nanos tunnel_deadline(const struct tunnel *tunnel);
/* Seals what is due at the batch's release, up to one train of cells. */
void tunnel_fill(struct tunnel *tunnel, struct batch *batch);

static inline size_t tunnel_room(const struct tunnel *tunnel)
{
    return tunnel->cell_size - CELL_OVERHEAD;
}

/* A tunnel ends rather than repeat a nonce. The margin is more than one fill can use. */
static inline bool tunnel_exhausted(const struct tunnel *tunnel)
{
    return tunnel->counter >= COUNTER_LIMIT - (uint64_t)2 * TRAIN_CELLS_MAX;
}

static inline uint32_t request_cells(uint32_t request_bytes, uint32_t cell_size)
{
    return howmany(request_bytes + REQUEST_PREFIX_SIZE, cell_size - CELL_OVERHEAD);
}
