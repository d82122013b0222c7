#include "hypace/release.h"

#include "io/clock.h"

#include <inttypes.h>

enum {
    LEAD_GROWTH_MAX = 4,
    /* More than one late batch in this many means that a margin is short, not that the host
     * stalled: no margin would have covered a stall. */
    LATE_TOLERANCE = 25,
};

#define BATCH_PERIOD (20 * MILLISECOND)
#define CALM_PERIOD (60 * SECOND)

const struct margins default_margins = {
    .epoch = 250 * MICROSECOND,
    .batch = 128,
    .lead = 300 * MICROSECOND,
    .input_delay = 500 * MICROSECOND,
};

void margins_print(const struct margins *margins, FILE *json)
{
    fprintf(json,
            "\"epoch_us\":%" PRId64 ",\"batch\":%zu,\"lead_us\":%" PRId64
            ",\"input_delay_us\":%" PRId64,
            margins->epoch / MICROSECOND, margins->batch, margins->lead / MICROSECOND,
            margins->input_delay / MICROSECOND);
}

void release_init(struct release *release, const struct margins *margins, bool masked)
{
    *release = (struct release){.base = *margins, .margins = *margins, .masked = masked};
}

/* Leaves the core to its other hardware thread for a moment. */
static void relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#endif
}

static nanos spin_until(nanos boundary)
{
    nanos now;

    while ((now = clock_now()) < boundary)
        relax();
    return now;
}

nanos release_batch(struct release *release, struct udp *udp, const struct batch *batch,
                    nanos wanted)
{
    nanos epoch = release->margins.epoch;
    nanos boundary = batch->release, left;

    udp_prepare(udp, batch);
    left = clock_now();
    if (release->masked) {
        /* A batch leaves only at a boundary, or its time would show how long sealing took. If the
         * thread stalls past one, it waits for the next. */
        boundary = later(boundary, on_grid(left + 1, epoch));
        while ((left = spin_until(boundary)) >= boundary + epoch / 8)
            boundary = on_grid(left + 1, epoch);
    }
    udp_release(udp, batch);
    release->batches++;
    release->late_batches += boundary > wanted;
    histogram_add(&release->errors, llabs(left - wanted));
    return boundary;
}

/* Once a period has passed, says whether too many of its batches were late. */
static bool review_due(struct review *review, const struct release *release, nanos now,
                       nanos period, bool *troubled)
{
    if (now < review->at)
        return false;
    *troubled = (release->late_batches - review->late_batches) * LATE_TOLERANCE >
                release->batches - review->batches;
    *review = (struct review){on_grid(now + 1, period), release->batches, release->late_batches};
    return true;
}

static void review_lead(struct release *release, bool troubled, nanos now)
{
    nanos lead = release->margins.lead;

    if (!troubled && now - release->calm_since < CALM_PERIOD)
        return;
    lead = troubled ? earlier(lead + lead / 4, LEAD_GROWTH_MAX * release->base.lead)
                    : later(lead - lead / 5, release->base.lead);
    release->margins.lead = lead;
    release->margins.input_delay = release->base.input_delay + lead - release->base.lead;
    release->calm_since = now;
}

/* Batches shrink while the host is slow, because one that overruns its epoch also misses the next
 * boundary. */
static void review_batch(struct release *release, bool troubled)
{
    size_t batch = release->margins.batch, most = release->base.batch;

    release->margins.batch = troubled ? MAX(batch - batch / 16, howmany(most, 2))
                                      : MIN(batch + howmany(batch, 16), most);
}

void release_review(struct release *release, nanos now)
{
    bool troubled;

    if (review_due(&release->lead_review, release, now, SECOND, &troubled))
        review_lead(release, troubled, now);
    if (review_due(&release->batch_review, release, now, BATCH_PERIOD, &troubled))
        review_batch(release, troubled);
}
