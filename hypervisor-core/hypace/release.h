/* Masked release: a batch is sealed ahead, and leaves at an epoch boundary whatever that took. */
#pragma once

#include "io/udp.h"

#include <stdio.h>

struct margins {
    nanos epoch;
    size_t batch;      /* cells that one epoch has time for */
    nanos lead;        /* work on a batch starts this long before its boundary */
    nanos input_delay; /* at least the lead, so that every input is there when it is needed */
};

extern const struct margins default_margins;

/* Four buckets for each power of two. */
struct histogram {
    uint64_t buckets[256];
    uint64_t count;
    nanos most;
};

void histogram_add(struct histogram *histogram, nanos value);
void histogram_merge(struct histogram *into, const struct histogram *other);
nanos histogram_quantile(const struct histogram *histogram, double quantile);
void histogram_print(const struct histogram *histogram, FILE *json);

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
