#include "connect/backlog.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool backlog_init(struct backlog *backlog, size_t slot_size)
{
    int bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

    if (bell < 0)
        return false;
    *backlog = (struct backlog){
        .bell = bell,
        .slot_size = slot_size,
        .slot_count = BACKLOG_BYTES / slot_size,
        .datagrams = must(malloc(BACKLOG_BYTES / slot_size * sizeof(struct datagram))),
        .memory = must(malloc(BACKLOG_BYTES)),
    };
    return true;
}

void backlog_free(struct backlog *backlog)
{
    close(backlog->bell);
    free(backlog->datagrams);
    free(backlog->memory);
}

size_t backlog_room(const struct backlog *backlog)
{
    return backlog->slot_count - (backlog->head - backlog->tail);
}

void backlog_add(struct backlog *backlog, const struct datagram *datagram)
{
    size_t head = backlog->head, slot = head % backlog->slot_count;

    if (datagram->size > backlog->slot_size || !backlog_room(backlog))
        return;
    backlog->datagrams[slot] = *datagram;
    backlog->datagrams[slot].data =
        memcpy(backlog->memory + slot * backlog->slot_size, datagram->data, datagram->size);
    atomic_store_explicit(&backlog->head, head + 1, memory_order_release);
}

void backlog_ring(struct backlog *backlog)
{
    eventfd_write(backlog->bell, 1);
}

const struct datagram *backlog_peek(struct backlog *backlog)
{
    size_t tail = backlog->tail;

    if (tail == backlog->head)
        eventfd_read(backlog->bell, &(eventfd_t){0});
    return tail == backlog->head ? NULL : &backlog->datagrams[tail % backlog->slot_count];
}

void backlog_drop(struct backlog *backlog)
{
    atomic_store_explicit(&backlog->tail, backlog->tail + 1, memory_order_release);
}
