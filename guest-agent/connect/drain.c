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

#define RING_BYTES (8 * MIB)

uint32_t drain_window(uint32_t cell_size)
{
    return (uint32_t)(RING_BYTES / cell_size / 4 * 3);
}

/* A datagram that finds the ring full is lost, as it would be at a full socket. */
static void keep(struct drain *drain, const struct datagram *datagram)
{
    size_t head = drain->head, slot = head % drain->slot_count;

    if (datagram->size > drain->cell_size || head - drain->tail == drain->slot_count)
        return;
    drain->datagrams[slot] = *datagram;
    drain->datagrams[slot].data =
        memcpy(drain->memory + slot * drain->cell_size, datagram->data, datagram->size);
    atomic_store_explicit(&drain->head, head + 1, memory_order_release);
}

static void *run(void *argument)
{
    struct drain *drain = argument;
    struct pollfd events[] = {{drain->stop, POLLIN, 0}, {drain->udp->fd, POLLIN, 0}};

    prctl(PR_SET_NAME, "gpace-drain");
    for (size_t moved = 0; !events[0].revents; poll(events, 2, moved == MOVES_MAX ? 0 : -1)) {
        const struct datagram *datagram;

        for (moved = 0; moved < MOVES_MAX && (datagram = udp_peek(drain->udp)); moved++) {
            keep(drain, datagram);
            udp_drop(drain->udp);
        }
        eventfd_write(drain->ready, 1);
    }
    return NULL;
}

static void drain_free(struct drain *drain)
{
    close(drain->ready);
    close(drain->stop);
    free(drain->datagrams);
    free(drain->memory);
    free(drain);
}

struct drain *drain_start(struct udp *udp, uint32_t cell_size)
{
    struct drain *drain = NEW(struct drain);

    *drain = (struct drain){
        .udp = udp,
        .ready = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
        .stop = eventfd(0, EFD_CLOEXEC),
        .cell_size = cell_size,
        .slot_count = RING_BYTES / cell_size,
        .datagrams = must(malloc(RING_BYTES / cell_size * sizeof(struct datagram))),
        .memory = must(malloc(RING_BYTES)),
    };
    if (drain->ready < 0 || drain->stop < 0) {
        drain_free(drain);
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
    drain_free(drain);
}

const struct datagram *drain_peek(struct drain *drain)
{
    size_t tail = drain->tail;

    if (tail == drain->head)
        eventfd_read(drain->ready, &(eventfd_t){0});
    return tail == drain->head ? NULL : &drain->datagrams[tail % drain->slot_count];
}

void drain_drop(struct drain *drain)
{
    atomic_store_explicit(&drain->tail, drain->tail + 1, memory_order_release);
}
