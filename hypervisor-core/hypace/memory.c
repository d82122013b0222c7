#include "hypace/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    LOCK_ALL = MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT,
};

#define TRIM_DELAY (2 * SECOND)

static atomic_bool all_locked;
static _Atomic nanos trim_at = NEVER;

void memory_init(void)
{
    struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};

    /* Unmapping a large buffer takes longer than an epoch. So buffers come from one heap, which
     * shrinks only when HyPace is idle. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    all_locked = setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 && mlockall(LOCK_ALL) == 0;
}

void memory_lock(const void *data, size_t size)
{
    if (!all_locked)
        mlock(data, size);
}

bool memory_locked(void)
{
    return all_locked;
}

void memory_in_use(nanos now)
{
    if (trim_at != on_grid(now, SECOND) + TRIM_DELAY)
        trim_at = on_grid(now, SECOND) + TRIM_DELAY;
}

nanos memory_trim(nanos now)
{
    nanos due = trim_at;

    if (now < due || !atomic_compare_exchange_strong(&trim_at, &due, NEVER))
        return due;
    /* Locked pages cannot be given back. */
    if (all_locked)
        munlockall();
    malloc_trim(0);
    all_locked = all_locked && mlockall(LOCK_ALL) == 0;
    return NEVER;
}
