#include "ring/bell.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define POLL_INTERVAL (200 * MICROSECOND)

void bell_ring(struct ring *ring)
{
    atomic_fetch_add(&ring->header->bell, 1);
    syscall(SYS_futex, &ring->header->bell, FUTEX_WAKE, 1, NULL, NULL, 0);
}

uint32_t bell_wait(struct ring *ring, uint32_t heard, nanos timeout)
{
    struct timespec limit = {timeout / SECOND, timeout % SECOND};

    /* A futex cannot live in a device's memory. */
    if (syscall(SYS_futex, &ring->header->bell, FUTEX_WAIT, heard, &limit, NULL, 0) < 0 &&
        errno == EFAULT)
        nanosleep(&(struct timespec){0, POLL_INTERVAL}, NULL);
    return atomic_load(&ring->header->bell);
}
