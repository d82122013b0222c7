/* A growing circular queue of items of one size. It holds no memory until it is used. */
#pragma once

#include "tunnel/base.h"

struct fifo {
    uint8_t *items;
    size_t item_size, head, count, allocated;
};

#define FIFO_OF(type) ((struct fifo){.item_size = sizeof(type)})

static inline void *fifo_at(const struct fifo *fifo, size_t i)
{
    return fifo->items + ((fifo->head + i) & (fifo->allocated - 1)) * fifo->item_size;
}

static inline void fifo_pop(struct fifo *fifo)
{
    fifo->head++;
    fifo->count--;
}

/* The new last item, to be filled in. */
void *fifo_push(struct fifo *fifo);
void fifo_clear(struct fifo *fifo);
