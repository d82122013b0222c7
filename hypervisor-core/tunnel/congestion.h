/* A congestion controller of BBR's kind, counted in cells. It paces cells at the rate that the path
 * has been seen to deliver, and keeps at most two round trips' worth in flight.
 *
 * A loss counts as congestion only if it comes with a queue, or among many others. The controller
 * sees cells, slots and acknowledgements, and never what a cell carries. */
#pragma once

#include "tunnel/ceiling.h"
#include "tunnel/gauge.h"
#include "tunnel/rtt.h"

enum {
    WINDOW_INITIAL = 32,
};

enum gait {
    GAIT_STARTUP, /* doubles the rate each round trip, until it stops rising */
    GAIT_DRAIN,   /* empties the queue that the startup made */
    GAIT_CRUISE,  /* tries a quarter more for one round trip in eight */
    GAIT_MEASURE, /* halves the flight for a moment, to see the round trip with no queue */
};

struct congestion {
    uint32_t window, in_flight;
    uint32_t peer_window; /* what the peer can hold while it is not reading */
    bool is_browser;      /* the peer acknowledges only between its other work */
    uint32_t pace;        /* cells a second */
    nanos paced_until;

    struct gauge gauge;
    nanos base_rtt, base_rtt_at; /* the least round trip of late, and when it was seen */
    bool queued;                 /* the last round trip was well above that */
    uint32_t queued_rounds;      /* for how many round trips every one has been */
    uint32_t distant_rounds; /* and for how many it has been too long for the window to explain */

    enum gait gait;
    nanos step_began;
    unsigned step; /* of the cruise's cycle; in the startup, rounds with no rise */
    uint32_t startup_rate;
    bool has_filled; /* a startup has ended */

    uint32_t round_lost;
    struct ceiling ceiling;
};

/* What a later tunnel may assume of the same path. */
struct path_estimate {
    uint32_t rate;
    nanos rtt;
};

void congestion_init(struct congestion *congestion, uint32_t peer_window, nanos rtt);
/* Forgets the path, but not the cells that are on it. */
void congestion_restart(struct congestion *congestion, nanos rtt);
/* Careful resume: the first flight may be half of the earlier tunnel's window, paced over a round
 * trip. An estimate that does not match the handshake's round trip is ignored. */
void congestion_resume(struct congestion *congestion, struct path_estimate estimate);

struct departure congestion_sent(struct congestion *congestion, nanos now);
/* For the `count` cells that one acknowledgement adds. */
void congestion_acked(struct congestion *congestion, const struct departure *newest, uint32_t count,
                      nanos now);
void congestion_lost(struct congestion *congestion, nanos sent, nanos now);

/* How far ahead of its pace a cell may leave, to share a train with the one before it. */
nanos congestion_train_lead(const struct congestion *congestion);

static inline bool congestion_open(const struct congestion *congestion)
{
    return congestion->in_flight < MIN(congestion->window, MAX(congestion->peer_window, 1));
}

static inline struct path_estimate congestion_estimate(const struct congestion *congestion)
{
    return (struct path_estimate){congestion->gauge.rate, congestion->base_rtt};
}
