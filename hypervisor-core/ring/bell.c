#include "ring/bell.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND

/* The kernel refuses a futex in a device's memory, or in grant pages. */
static bool refused(long result)
{
    return result < 0 && errno == EFAULT;
}

void bell_ring(struct ring *ring)
{
    atomic_fetch_add(&ring->header->bell, 1);
    if (!ring->polled)
        ring->polled = refused(syscall(SYS_futex, &ring->header->bell, FUTEX_WAKE, 1, NULL));
}

/* Pauses double, so that a busy guest hears the bell soon, and an idle one costs little. */
static void poll_bell(const struct ring *ring, uint32_t heard, nanos timeout)
{
    for (nanos pause = FIRST_PAUSE; timeout > 0 && atomic_load(&ring->header->bell) == heard;
         timeout -= pause, pause = earlier(2 * pause, LONGEST_PAUSE))
        nanosleep(&(struct timespec){0, earlier(pause, timeout)}, NULL);
}

uint32_t bell_wait(struct ring *ring, uint32_t heard, nanos timeout)
{
    struct timespec limit = {timeout / SECOND, timeout % SECOND};

    if (refused(syscall(SYS_futex, &ring->header->bell, FUTEX_WAIT, heard, &limit, NULL, 0)))
        poll_bell(ring, heard, timeout);
    return atomic_load(&ring->header->bell);
}
