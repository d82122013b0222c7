/* RFC 9002's loss detection. It tracks cells and never asks what they carry, so a lost dummy is
 * resent exactly as a real cell is. */
#pragma once

#include "tunnel/congestion.h"
#include "tunnel/fifo.h"
#include "tunnel/outbound.h"

enum {
    DOUBTS_MAX = 8,
};

struct recovery {
    struct fifo sent; /* of cells in flight, by rising counter */
    struct fifo lost; /* of pieces that each wait for one added slot */
    struct rtt rtt;
    struct congestion congestion;
    uint64_t acked_end; /* one past the largest counter acknowledged */
    nanos loss_time;    /* when a cell that was overtaken counts as lost */
    nanos last_sent;
    nanos progress; /* when the flight began, or a cell of it was last acknowledged */
    unsigned probes;
    bool probe_owed; /* one resend may leave although the window is closed */

    /* The last cells that were taken for lost. If one is acknowledged, it was only overtaken. */
    struct doubt {
        uint64_t counter;
        nanos sent; /* 0 in a free place */
    } doubts[DOUBTS_MAX];
    unsigned next_doubt;
    nanos reordering;     /* how much later than its turn a cell has been seen to arrive */
    uint64_t lossy_until; /* the path counts as lossy until this many cells are delivered */
};

void recovery_init(struct recovery *recovery, uint32_t peer_window);
/* For a handshake that has shown the round trip, before any cell is sent. */
void recovery_guess(struct recovery *recovery, nanos rtt);
void recovery_free(struct recovery *recovery);
void recovery_sent(struct recovery *recovery, const struct piece *piece, uint64_t counter,
                   nanos now);
/* The cell that was just sent ends its message. No later cell would show its loss, so on a lossy
 * path it is sent twice. */
void recovery_guard_tail(struct recovery *recovery);
/* The peer has spoken, so the path works, and a probe need not wait out its backoff. */
void recovery_hear(struct recovery *recovery);
/* Adds to `acknowledged` in each message that the acknowledgement touches. */
void recovery_ack(struct recovery *recovery, const struct ack *ack, nanos now);
nanos recovery_deadline(const struct recovery *recovery);
void recovery_expire(struct recovery *recovery, nanos now);
/* Takes the next piece to resend. There must be one. */
struct piece recovery_take_lost(struct recovery *recovery);
