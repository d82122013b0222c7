#include "tunnel/rota.h"

static nanos group_due(const struct rota *rota, const struct group *group)
{
    return later(timers_next(&group->members), rota->served);
}

/* A group that is waiting to be served keeps its place. */
static void review(struct rota *rota, struct group *group)
{
    nanos due = group_due(rota, group);

    if (!group->timer.slot || due != later(group->timer.due, rota->served))
        timers_set(&rota->groups, &group->timer, due);
}

void rota_set(struct rota *rota, struct group *group, struct timer *member, nanos due)
{
    timers_set(&group->members, member, due);
    review(rota, group);
}

void rota_cancel(struct rota *rota, struct group *group, struct timer *member)
{
    timers_cancel(&group->members, member);
    if (group->members.count) {
        review(rota, group);
        return;
    }
    timers_cancel(&rota->groups, &group->timer);
    timers_free(&group->members);
}

void rota_served(struct rota *rota, struct group *group, struct timer *member, nanos due, nanos now)
{
    rota->served = now;
    timers_set(&group->members, member, later(due, now));
    timers_set(&rota->groups, &group->timer, group_due(rota, group));
}
