/*
 * Let cost[j] be the least cost of the first j objects. A last run that starts at i gives
 * cost[i] + x * tail[i] - x * tail[j], where x is its ceiling: a line in x for each i. Slopes fall
 * as i grows and x only rises, so the lower envelope of the lines is a queue.
 */
#include "partition.h"

#include <math.h>
#include <stdlib.h>

struct envelope {
    const double *tail;
    double *cost;
    int32_t *starts; /* the lines that can still be lowest, in [front, back) */
    int32_t front;
    int32_t back;
};

/* The ceiling from which starting at `later` is no dearer than starting at `earlier`. */
static double crossing(const struct envelope *envelope, int32_t earlier, int32_t later)
{
    double extra = envelope->cost[later] - envelope->cost[earlier];
    double weight = envelope->tail[earlier] - envelope->tail[later];

    if (weight > 0)
        return extra / weight;
    return extra > 0 ? HUGE_VAL : -HUGE_VAL;
}

static void envelope_add(struct envelope *envelope, int32_t start)
{
    while (envelope->back - envelope->front >= 2) {
        int32_t last = envelope->starts[envelope->back - 1];
        int32_t before = envelope->starts[envelope->back - 2];

        if (crossing(envelope, before, last) < crossing(envelope, last, start))
            break;
        envelope->back--;
    }
    envelope->starts[envelope->back++] = start;
}

static int32_t envelope_lowest(struct envelope *envelope, double ceiling)
{
    const int32_t *starts = envelope->starts;

    while (envelope->back - envelope->front >= 2 &&
           crossing(envelope, starts[envelope->front], starts[envelope->front + 1]) <= ceiling)
        envelope->front++;
    return starts[envelope->front];
}

static int32_t trace_back(const int32_t *previous, int32_t count, int32_t *ends)
{
    int32_t runs = 0;

    for (int32_t end = count; end > 0; end = previous[end])
        runs++;
    for (int32_t end = count, run = runs; end > 0; end = previous[end])
        ends[--run] = end;
    return runs;
}

int32_t partition_sorted(const int64_t *sizes, const double *tail, const bool *joined,
                         int32_t count, int32_t min_size, int32_t *ends)
{
    size_t room = (size_t)count + 1;
    int32_t *previous = calloc(room, sizeof(*previous));
    struct envelope envelope = {
        .tail = tail,
        .cost = calloc(room, sizeof(*envelope.cost)),
        .starts = calloc(room, sizeof(*envelope.starts)),
    };
    int32_t runs = -1;

    if (!previous || !envelope.cost || !envelope.starts)
        goto out;
    for (int32_t end = min_size; end <= count; end++) {
        int32_t newest = end - min_size;
        double ceiling = (double)sizes[end - 1];

        /* The objects before a run must make whole runs themselves. */
        if (newest == 0 || (newest >= min_size && !joined[newest]))
            envelope_add(&envelope, newest);
        int32_t start = envelope_lowest(&envelope, ceiling);
        envelope.cost[end] = envelope.cost[start] + ceiling * (tail[start] - tail[end]);
        previous[end] = start;
    }
    runs = trace_back(previous, count, ends);
out:
    free(previous);
    free(envelope.cost);
    free(envelope.starts);
    return runs;
}
