#include "hypace/memory.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum {
    LOCK_ALL = MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT,
};

static bool all_locked;
static atomic_bool lock_failed;

void memory_init(void)
{
    struct rlimit unlimited = {RLIM_INFINITY, RLIM_INFINITY};

    /* Unmapping a buffer takes time in proportion to the pages touched, which is a secret. So
     * buffers come from one heap that shrinks only when the thread is idle. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TRIM_THRESHOLD, -1);
    all_locked = setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 && mlockall(LOCK_ALL) == 0;
}

void memory_lock(const void *data, size_t size)
{
    if (!all_locked && mlock(data, size) < 0)
        lock_failed = true;
}

bool memory_locked(void)
{
    return !lock_failed;
}

void memory_trim(void)
{
    /* Locked pages cannot be given back. */
    if (all_locked)
        munlockall();
    malloc_trim(0);
    if (all_locked && mlockall(LOCK_ALL) < 0)
        lock_failed = true;
}
