#include "connect/drain.h"

#include "connect/background.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    /* The owner is told after at most this many, and a flood cannot keep the thread from stopping.
     */
    MOVES_MAX = 256,
};

uint32_t drain_window(const struct drain *drain)
{
    return (uint32_t)(drain->backlog.slot_count / 4 * 3);
}

static void *run(void *argument)
{
    struct drain *drain = argument;
    struct pollfd events[] = {{drain->stop, POLLIN, 0}, {drain->udp->fd, POLLIN, 0}};

    prctl(PR_SET_NAME, "gpace-drain");
    for (size_t moved = 0; !events[0].revents; poll(events, 2, moved == MOVES_MAX ? 0 : -1)) {
        const struct datagram *datagram;

        for (moved = 0; moved < MOVES_MAX && (datagram = udp_peek(drain->udp)); moved++) {
            backlog_add(&drain->backlog, datagram);
            udp_drop(drain->udp);
        }
        backlog_ring(&drain->backlog);
    }
    return NULL;
}

struct drain *drain_start(struct udp *udp, uint32_t cell_size)
{
    struct drain *drain = NEW(struct drain);

    *drain = (struct drain){.udp = udp, .stop = eventfd(0, EFD_CLOEXEC)};
    if (drain->stop < 0 || !backlog_init(&drain->backlog, cell_size)) {
        close(drain->stop);
        free(drain);
        return NULL;
    }
    drain->thread = background_start(run, drain);
    return drain;
}

void drain_stop(struct drain *drain)
{
    if (!drain)
        return;
    eventfd_write(drain->stop, 1);
    pthread_join(drain->thread, NULL);
    close(drain->stop);
    backlog_free(&drain->backlog);
    free(drain);
}
