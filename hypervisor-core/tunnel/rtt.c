#include "tunnel/rtt.h"

#define RTT_INITIAL (100 * MILLISECOND)
#define GUESS_MAX (400 * MILLISECOND)
#define GRANULARITY MILLISECOND
#define ACK_DELAY_MAX (25 * MILLISECOND)
/* Well above a busy peer's stalls, which would otherwise draw needless resends. */
#define PROBE_DELAY_MIN (100 * MILLISECOND)

void rtt_init(struct rtt *rtt)
{
    rtt_guess(rtt, RTT_INITIAL);
}

void rtt_guess(struct rtt *rtt, nanos handshake)
{
    nanos guess = earlier(later(handshake, GRANULARITY), GUESS_MAX);

    *rtt = (struct rtt){guess, guess, guess / 2, guess, false};
}

void rtt_sample(struct rtt *rtt, nanos sample, nanos ack_delay)
{
    rtt->latest = sample;
    if (!rtt->sampled) {
        *rtt = (struct rtt){sample, sample, sample / 2, sample, true};
        return;
    }
    rtt->least = earlier(rtt->least, sample);
    ack_delay = earlier(ack_delay, ACK_DELAY_MAX);
    if (sample >= rtt->least + ack_delay)
        sample -= ack_delay;
    rtt->variation = (3 * rtt->variation + llabs(rtt->smoothed - sample)) / 4;
    rtt->smoothed = (7 * rtt->smoothed + sample) / 8;
}

nanos rtt_loss_delay(const struct rtt *rtt, nanos reordering)
{
    nanos trip = later(rtt->smoothed, rtt->latest);

    return later(trip + later(trip / 8, reordering), GRANULARITY);
}

nanos rtt_probe_delay(const struct rtt *rtt)
{
    return later(rtt->smoothed + later(4 * rtt->variation, GRANULARITY) + ACK_DELAY_MAX,
                 PROBE_DELAY_MIN);
}
