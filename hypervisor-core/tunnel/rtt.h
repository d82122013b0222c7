/* RFC 9002's round-trip estimate, and the delays that follow from it. */
#pragma once

#include "tunnel/base.h"

struct rtt {
    nanos latest, smoothed, variation, least;
    bool sampled;
};

void rtt_init(struct rtt *rtt);
/* A handshake's round trip stands in until the first sample. It may include a resend. */
void rtt_guess(struct rtt *rtt, nanos handshake);
void rtt_sample(struct rtt *rtt, nanos sample, nanos ack_delay);
/* How long a cell may go unacknowledged once a later one has been acknowledged. */
nanos rtt_loss_delay(const struct rtt *rtt, nanos reordering);
nanos rtt_probe_delay(const struct rtt *rtt);
