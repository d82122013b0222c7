/* RFC 9002's round-trip estimate, NewReno window and pacing, counted in cells. */
#pragma once

#include "tunnel/base.h"

struct rtt {
    nanos latest, smoothed, variation, least;
    bool sampled;
};

void rtt_init(struct rtt *rtt);
void rtt_sample(struct rtt *rtt, nanos sample, nanos ack_delay);
nanos rtt_loss_delay(const struct rtt *rtt);
nanos rtt_probe_delay(const struct rtt *rtt);

struct congestion {
    uint32_t window, threshold;
    uint32_t peer_window; /* what the peer's socket buffer holds */
    uint32_t in_flight;
    uint32_t avoidance_acks;
    nanos recovery_start;
    nanos paced_until;
};

void congestion_init(struct congestion *congestion, uint32_t peer_window);
void congestion_sent(struct congestion *congestion, const struct rtt *rtt, nanos now);
/* `flight` is what was in flight before the acknowledgement. */
void congestion_acked(struct congestion *congestion, nanos sent, uint32_t flight);
void congestion_lost(struct congestion *congestion, nanos sent, nanos now);
void congestion_collapse(struct congestion *congestion);

static inline bool congestion_open(const struct congestion *congestion)
{
    return congestion->in_flight < MIN(congestion->window, MAX(congestion->peer_window, 1));
}
