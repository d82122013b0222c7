/* Measures how many cells a second the path delivers, as draft-cheng-iccrg-delivery-rate-estimation
 * describes, and keeps the best of the last few round trips. */
#pragma once

#include "tunnel/base.h"

enum {
    GAUGE_ROUNDS = 10,
};

/* How things stood when a cell left. */
struct departure {
    nanos time;
    uint64_t delivered;
    nanos delivered_at, flight_began;
    bool slack; /* the schedules left room on the path, so this cell cannot show its full rate */
};

struct gauge {
    uint64_t delivered; /* cells */
    nanos delivered_at, flight_began;
    uint64_t slack_until; /* cells leave with slack until more than this many are delivered */
    uint64_t round_end;
    uint32_t rates[GAUGE_ROUNDS], slot;
    uint32_t rate; /* the greatest of them */
};

struct departure gauge_depart(struct gauge *gauge, uint32_t in_flight, nanos now);
/* No slot is due, though the window is open. What the cells carry plays no part. */
void gauge_note_slack(struct gauge *gauge, uint32_t in_flight);
/* For `count` cells in one acknowledgement. Returns whether it ends a round trip. */
bool gauge_deliver(struct gauge *gauge, const struct departure *newest, uint32_t count,
                   nanos least_rtt, nanos now);
void gauge_forget(struct gauge *gauge);
