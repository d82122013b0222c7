/* An intrusive min-heap of deadlines. Of two equal ones the first set comes first, so busy tunnels
 * are served in rotation. */
#pragma once

#include "tunnel/base.h"

struct timer {
    nanos due;
    uint64_t order;
    size_t slot; /* 0 while it is not in the heap */
};

struct timers {
    struct timer **heap; /* counted from 1 */
    size_t count, allocated;
    uint64_t order;
};

void timers_free(struct timers *timers);
void timers_set(struct timers *timers, struct timer *timer, nanos due);
void timers_cancel(struct timers *timers, struct timer *timer);

/* Like timers_set, but it never postpones a timer that is set. */
static inline void timers_hasten(struct timers *timers, struct timer *timer, nanos due)
{
    if (!timer->slot || due < timer->due)
        timers_set(timers, timer, due);
}

static inline nanos timers_next(const struct timers *timers)
{
    return timers->count ? timers->heap[1]->due : NEVER;
}

/* The earliest timer if it is due. It stays in the heap until it is set again or cancelled. */
static inline struct timer *timers_due(const struct timers *timers, nanos now)
{
    return timers_next(timers) <= now ? timers->heap[1] : NULL;
}
