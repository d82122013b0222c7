#include "tunnel/batch.h"

void batch_init(struct batch *batch, size_t cells)
{
    *batch = (struct batch){
        .capacity = cells * CELL_SIZE_DEFAULT,
        .data = must(malloc(cells * CELL_SIZE_DEFAULT + CELL_SIZE_MAX)),
        .trains = must(calloc(cells, sizeof(struct train))),
    };
}

void batch_free(struct batch *batch)
{
    free(batch->data);
    free(batch->trains);
}

void batch_reset(struct batch *batch, nanos release)
{
    batch->release = release;
    batch->limit = batch->capacity;
    batch->cost = batch->used = batch->train_count = 0;
}

static bool train_takes(const struct train *train, const struct peer *peer, size_t size)
{
    return train->size == size && train->count < TRAIN_CELLS_MAX &&
           (train->count + 1) * size <= TRAIN_BYTES_MAX && peer_equal(&train->peer, peer);
}

uint8_t *batch_add(struct batch *batch, const struct peer *peer, size_t size)
{
    uint8_t *data = batch->data + batch->used;

    if (!batch->train_count || !train_takes(&batch->trains[batch->train_count - 1], peer, size)) {
        batch->trains[batch->train_count++] = (struct train){*peer, data, size, 0};
        batch->cost += (size_t)TRAIN_COST_CELLS * CELL_SIZE_DEFAULT;
    }
    batch->trains[batch->train_count - 1].count++;
    batch->cost += datagram_cost(size);
    batch->used += size;
    return data;
}
