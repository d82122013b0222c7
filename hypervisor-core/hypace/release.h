/* Masked release: a batch is sealed ahead, and leaves at an epoch boundary whatever that took. */
#pragma once

#include "hypace/histogram.h"
#include "io/udp.h"

struct margins {
    nanos epoch;
    size_t batch;      /* cells that one epoch has time for */
    nanos lead;        /* work on a batch starts this long before its boundary */
    nanos input_delay; /* at least the lead, so that every input is there when it is needed */
};

extern const struct margins default_margins;

struct release {
    struct margins base, margins;
    bool masked;
    uint64_t batches, late_batches;
    struct histogram errors; /* how long after its own boundary each batch left */

    struct review {
        nanos at;
        uint64_t batches, late_batches;
    } lead_review, batch_review;
    nanos calm_since;
};

void release_init(struct release *release, const struct margins *margins, bool masked);
/* Sends a batch that was wanted at `wanted`. Returns the boundary at which it left: a later one if
 * it was late. */
nanos release_batch(struct release *release, struct udp *udp, const struct batch *batch,
                    nanos wanted);
/* At fixed times of the clock: widens the margins after late batches, and restores them in calm. */
void release_review(struct release *release, nanos now);
void margins_print(const struct margins *margins, FILE *json);
