#include "tunnel/fifo.h"

void *fifo_push(struct fifo *fifo)
{
    if (fifo->count == fifo->allocated) {
        size_t allocated = MAX(16, 2 * fifo->allocated);
        uint8_t *items = must(malloc(allocated * fifo->item_size));

        for (size_t i = 0; i < fifo->count; i++)
            memcpy(items + i * fifo->item_size, fifo_at(fifo, i), fifo->item_size);
        free(fifo->items);
        *fifo = (struct fifo){items, fifo->item_size, 0, fifo->count, allocated};
    }
    return fifo_at(fifo, fifo->count++);
}

void fifo_clear(struct fifo *fifo)
{
    free(fifo->items);
    *fifo = (struct fifo){.item_size = fifo->item_size};
}
