#include "tunnel/congestion.h"

enum {
    WINDOW_INITIAL = 10,
    WINDOW_MIN = 2,
    WINDOW_MAX = 1 << 16,
};

#define RTT_INITIAL (100 * MILLISECOND)
#define GRANULARITY MILLISECOND
#define ACK_DELAY_MAX (25 * MILLISECOND)
/* Well above a busy peer's stalls, which would otherwise draw needless resends. */
#define PROBE_DELAY_MIN (100 * MILLISECOND)

void rtt_init(struct rtt *rtt)
{
    *rtt = (struct rtt){.smoothed = RTT_INITIAL, .variation = RTT_INITIAL / 2};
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

nanos rtt_loss_delay(const struct rtt *rtt)
{
    return later(later(rtt->smoothed, rtt->latest) * 9 / 8, GRANULARITY);
}

nanos rtt_probe_delay(const struct rtt *rtt)
{
    return later(rtt->smoothed + later(4 * rtt->variation, GRANULARITY) + ACK_DELAY_MAX,
                 PROBE_DELAY_MIN);
}

void congestion_init(struct congestion *congestion, uint32_t peer_window)
{
    *congestion = (struct congestion){
        .window = WINDOW_INITIAL,
        .threshold = WINDOW_MAX,
        .peer_window = peer_window,
        .recovery_start = -1,
    };
}

/* Paces at two windows a round trip, in bursts of an initial window or a millisecond's worth. */
void congestion_sent(struct congestion *congestion, const struct rtt *rtt, nanos now)
{
    nanos interval = rtt->smoothed / (2 * (nanos)congestion->window);
    nanos burst = later((WINDOW_INITIAL - 1) * interval, GRANULARITY);

    congestion->in_flight++;
    congestion->paced_until = later(congestion->paced_until, now - burst) + interval;
}

void congestion_acked(struct congestion *congestion, nanos sent, uint32_t flight)
{
    congestion->in_flight--;
    /* The window grows only while schedules fill it, because otherwise the path has not been tested
     * at that size. */
    if (sent <= congestion->recovery_start || 2 * flight < congestion->window ||
        congestion->window >= WINDOW_MAX)
        return;
    if (congestion->window < congestion->threshold ||
        ++congestion->avoidance_acks >= congestion->window) {
        congestion->avoidance_acks = 0;
        congestion->window++;
    }
}

void congestion_lost(struct congestion *congestion, nanos sent, nanos now)
{
    congestion->in_flight--;
    if (sent <= congestion->recovery_start)
        return;
    congestion->recovery_start = now;
    congestion->window = MAX(MIN(congestion->window, congestion->peer_window) / 2, WINDOW_MIN);
    congestion->threshold = congestion->window;
    congestion->avoidance_acks = 0;
}

void congestion_collapse(struct congestion *congestion)
{
    congestion->window = WINDOW_MIN;
    congestion->recovery_start = -1;
}
