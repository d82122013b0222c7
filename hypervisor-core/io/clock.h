/* The clock counts the time that the machine spends asleep, so timers see that it has passed. */
#pragma once

#include "tunnel/base.h"

#include <time.h>

static inline nanos from_timespec(struct timespec time)
{
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline struct timespec to_timespec(nanos time)
{
    return (struct timespec){time / SECOND, time % SECOND};
}

static inline nanos clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_BOOTTIME, &now);
    return from_timespec(now);
}

static inline void sleep_until(nanos time)
{
    struct timespec until = to_timespec(time);

    clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, NULL);
}
