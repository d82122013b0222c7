/* RFC 9002's loss detection. It tracks cells and never asks what they carry, so a lost dummy is
 * resent exactly as a real cell is. */
#pragma once

#include "tunnel/congestion.h"
#include "tunnel/fifo.h"
#include "tunnel/outbound.h"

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
};

void recovery_init(struct recovery *recovery, uint32_t peer_window);
void recovery_free(struct recovery *recovery);
void recovery_sent(struct recovery *recovery, const struct piece *piece, uint64_t counter,
                   nanos now);
/* Adds to `acknowledged` in each message that the acknowledgement touches. */
void recovery_ack(struct recovery *recovery, const struct ack *ack, nanos now);
nanos recovery_deadline(const struct recovery *recovery);
void recovery_expire(struct recovery *recovery, nanos now);
/* Takes the next piece to resend. There must be one. */
struct piece recovery_take_lost(struct recovery *recovery);
