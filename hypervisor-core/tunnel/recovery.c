#include "tunnel/recovery.h"

enum {
    REORDER_THRESHOLD = 3,
    PERSISTENT_PROBES = 3,
    BACKOFF_MAX = 5,
    /* A path counts as lossy for this many cells after a loss. */
    LOSSY_CELLS = 1024,
    /* An idle tunnel keeps a log of up to this many cells, and frees a larger one. */
    IDLE_LOG_MAX = 128,
};

/* The wait for an overtaken cell grows to a round trip, or to this on a shorter path. */
#define REORDERING_LIMIT (10 * MILLISECOND)

/* A path that is shorter than this loses cells when a peer stalls, and not at random. */
#define NEAR_RTT (10 * MILLISECOND)

/* A cell in flight. Its piece is either here or in the queue of lost ones, never both, so it is
 * acknowledged once and its message outlives it. A probe moves the piece to that queue, and the
 * cell still counts as in flight. */
struct sent {
    struct piece piece;
    uint64_t counter;
    struct departure departure;
    bool acked;
};

void recovery_init(struct recovery *recovery, uint32_t peer_window)
{
    *recovery = (struct recovery){
        .sent = FIFO_OF(struct sent),
        .lost = FIFO_OF(struct piece),
        .loss_time = NEVER,
    };
    rtt_init(&recovery->rtt);
    congestion_init(&recovery->congestion, peer_window, recovery->rtt.smoothed);
}

void recovery_guess(struct recovery *recovery, nanos rtt)
{
    rtt_guess(&recovery->rtt, rtt);
    congestion_restart(&recovery->congestion, recovery->rtt.smoothed);
}

void recovery_free(struct recovery *recovery)
{
    fifo_clear(&recovery->sent);
    fifo_clear(&recovery->lost);
}

void recovery_sent(struct recovery *recovery, const struct piece *piece, uint64_t counter,
                   nanos now)
{
    if (!recovery->congestion.in_flight)
        recovery->progress = now;
    *(struct sent *)fifo_push(&recovery->sent) =
        (struct sent){*piece, counter, congestion_sent(&recovery->congestion, now), false};
    recovery->last_sent = now;
}

static void resend(struct recovery *recovery, struct sent *sent)
{
    if (sent->piece.message)
        *(struct piece *)fifo_push(&recovery->lost) = sent->piece;
    sent->piece.message = NULL;
}

void recovery_guard_tail(struct recovery *recovery)
{
    if (recovery->congestion.gauge.delivered < recovery->lossy_until)
        resend(recovery, fifo_at(&recovery->sent, recovery->sent.count - 1));
}

void recovery_hear(struct recovery *recovery)
{
    recovery->probes = MIN(recovery->probes, 1);
}

static void declare_lost(struct recovery *recovery, struct sent *sent, nanos now)
{
    resend(recovery, sent);
    congestion_lost(&recovery->congestion, sent->departure.time, now);
    recovery->doubts[recovery->next_doubt++ % DOUBTS_MAX] =
        (struct doubt){sent->counter, sent->departure.time};
    if (recovery->congestion.base_rtt >= NEAR_RTT)
        recovery->lossy_until = recovery->congestion.gauge.delivered + LOSSY_CELLS;
}

/* Clears the log's front of cells that are acknowledged or lost. Once the path has been seen to
 * reorder, only time shows a loss. */
static void detect_losses(struct recovery *recovery, nanos now)
{
    nanos delay = rtt_loss_delay(&recovery->rtt, recovery->reordering);
    nanos outage = PERSISTENT_PROBES * rtt_probe_delay(&recovery->rtt);
    nanos lost_since = NEVER;

    recovery->loss_time = NEVER;
    for (; recovery->sent.count; fifo_pop(&recovery->sent)) {
        struct sent *sent = fifo_at(&recovery->sent, 0);
        nanos left = sent->departure.time;

        if (sent->acked) {
            lost_since = NEVER;
            continue;
        }
        if (sent->counter >= recovery->acked_end)
            return;
        bool overtaken =
            !recovery->reordering && sent->counter + REORDER_THRESHOLD < recovery->acked_end;

        if (!overtaken && left + delay > now) {
            recovery->loss_time = left + delay;
            return;
        }
        declare_lost(recovery, sent, now);
        lost_since = earlier(lost_since, left);
        if (left - lost_since > outage)
            congestion_restart(&recovery->congestion, recovery->congestion.base_rtt);
    }
    if (!recovery->lost.count &&
        MAX(recovery->sent.allocated, recovery->lost.allocated) > IDLE_LOG_MAX)
        recovery_free(recovery);
}

static bool ack_covers(const struct ack *ack, uint64_t counter)
{
    uint64_t below = ack->largest - counter;

    for (size_t i = 0; i < ack->range_count; i++)
        if (below >= ack->ranges[i].below && below - ack->ranges[i].below < ack->ranges[i].count)
            return true;
    return false;
}

static void settle_doubts(struct recovery *recovery, const struct ack *ack, nanos now)
{
    const struct rtt *rtt = &recovery->rtt;

    for (struct doubt *doubt = recovery->doubts; doubt < recovery->doubts + DOUBTS_MAX; doubt++) {
        if (!doubt->sent || !ack_covers(ack, doubt->counter))
            continue;
        nanos lateness = later(now - doubt->sent - rtt->smoothed, 1);

        recovery->reordering = earlier(later(recovery->reordering, lateness + lateness / 4),
                                       later(rtt->smoothed, REORDERING_LIMIT));
        doubt->sent = 0;
    }
}

void recovery_ack(struct recovery *recovery, const struct ack *ack, nanos now)
{
    const struct sent *newest = NULL;
    uint32_t count = 0;

    recovery->congestion.peer_window = ack->window;
    if (!ack->range_count)
        return;
    recovery->acked_end = MAX(recovery->acked_end, ack->largest + 1);
    for (size_t i = 0; i < recovery->sent.count; i++) {
        struct sent *sent = fifo_at(&recovery->sent, i);

        if (sent->counter > ack->largest)
            break;
        if (sent->acked || !ack_covers(ack, sent->counter))
            continue;
        sent->acked = true;
        if (sent->piece.message)
            sent->piece.message->acknowledged++;
        newest = sent;
        count++;
    }
    if (newest) {
        if (newest->counter == ack->largest)
            rtt_sample(&recovery->rtt, later(now - newest->departure.time, 0), ack->delay);
        congestion_acked(&recovery->congestion, &newest->departure, count, now);
        recovery->progress = now;
        recovery->probes = 0;
    }
    settle_doubts(recovery, ack, now);
    detect_losses(recovery, now);
}

nanos recovery_deadline(const struct recovery *recovery)
{
    if (recovery->loss_time != NEVER)
        return recovery->loss_time;
    if (!recovery->congestion.in_flight || recovery->probe_owed)
        return NEVER;
    return recovery->last_sent +
           (rtt_probe_delay(&recovery->rtt) << MIN(recovery->probes, BACKOFF_MAX));
}

static void probe(struct recovery *recovery, nanos now)
{
    for (size_t i = 0; i < recovery->sent.count && !recovery->lost.count; i++) {
        struct sent *sent = fifo_at(&recovery->sent, i);

        if (!sent->acked)
            resend(recovery, sent);
    }
    recovery->probe_owed = recovery->lost.count > 0;
    recovery->probes++;
    recovery->last_sent = now;
}

void recovery_expire(struct recovery *recovery, nanos now)
{
    if (recovery->loss_time <= now)
        detect_losses(recovery, now);
    if (recovery_deadline(recovery) <= now)
        probe(recovery, now);
}

struct piece recovery_take_lost(struct recovery *recovery)
{
    struct piece piece = *(struct piece *)fifo_at(&recovery->lost, 0);

    fifo_pop(&recovery->lost);
    recovery->probe_owed = false;
    return piece;
}
