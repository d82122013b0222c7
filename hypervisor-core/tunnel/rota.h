/* Deadlines in groups. Groups that are due are served in rotation, and so are the members of each.
 * A group therefore gets no more by having more members. */
#pragma once

#include "tunnel/timers.h"

struct group {
    struct timer timer; /* among the rota's, while it has members */
    struct timers members;
};

struct rota {
    struct timers groups;
    nanos served; /* no group can be put before this, so an overdue member cannot jump the line */
};

void rota_set(struct rota *rota, struct group *group, struct timer *member, nanos due);
/* A group holds no memory once its last member is cancelled. */
void rota_cancel(struct rota *rota, struct group *group, struct timer *member);
/* Puts the member and its group behind all others that are due. */
void rota_served(struct rota *rota, struct group *group, struct timer *member, nanos due,
                 nanos now);

/* Like rota_set, but it never postpones a member. */
static inline void rota_hasten(struct rota *rota, struct group *group, struct timer *member,
                               nanos due)
{
    if (!member->slot || due < member->due)
        rota_set(rota, group, member, due);
}

static inline nanos rota_next(const struct rota *rota)
{
    return timers_next(&rota->groups);
}

/* The member to serve, if one is due. */
static inline struct timer *rota_due(const struct rota *rota, nanos now)
{
    struct timer *timer = timers_due(&rota->groups, now);

    return timer ? timers_due(&CONTAINER_OF(timer, struct group, timer)->members, now) : NULL;
}
