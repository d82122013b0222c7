#include "tunnel/timers.h"

static bool before(const struct timer *a, const struct timer *b)
{
    return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void place(struct timers *timers, struct timer *timer, size_t slot)
{
    timers->heap[slot] = timer;
    timer->slot = slot;
}

static void settle(struct timers *timers, struct timer *timer, size_t slot)
{
    for (; slot > 1 && before(timer, timers->heap[slot / 2]); slot /= 2)
        place(timers, timers->heap[slot / 2], slot);
    for (size_t child; (child = 2 * slot) <= timers->count; slot = child) {
        if (child < timers->count && before(timers->heap[child + 1], timers->heap[child]))
            child++;
        if (!before(timers->heap[child], timer))
            break;
        place(timers, timers->heap[child], slot);
    }
    place(timers, timer, slot);
}

void timers_free(struct timers *timers)
{
    free(timers->heap);
    *timers = (struct timers){0};
}

void timers_set(struct timers *timers, struct timer *timer, nanos due)
{
    if (!timer->slot) {
        timer->slot = ++timers->count;
        if (timers->count >= timers->allocated) {
            timers->allocated = MAX(16, 2 * timers->allocated);
            timers->heap = must(realloc(timers->heap, timers->allocated * sizeof(struct timer *)));
        }
    }
    timer->due = due;
    timer->order = timers->order++;
    settle(timers, timer, timer->slot);
}

void timers_cancel(struct timers *timers, struct timer *timer)
{
    if (!timer->slot)
        return;
    struct timer *last = timers->heap[timers->count--];

    if (last != timer)
        settle(timers, last, timer->slot);
    timer->slot = 0;
}
