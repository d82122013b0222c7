/* The cheapest way to cut sorted sizes into runs. */
#ifndef EVENWIRE_PARTITION_H
#define EVENWIRE_PARTITION_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Cuts `count` rising `sizes` into runs of at least `min_size`, in linear time. The run [i, j)
 * costs sizes[j - 1] * (tail[i] - tail[j]), where tail[i] is the weight of objects i and later.
 * `tail` has count + 1 entries and never rises. No run starts at an i for which `joined[i]` is set.
 * Requires 1 <= min_size <= count.
 *
 * Writes each run's end to `ends`, which has room for count / min_size, and returns how many there
 * are, or -1 if memory ran out.
 */
int32_t partition_sorted(const int64_t *sizes, const double *tail, const bool *joined,
                         int32_t count, int32_t min_size, int32_t *ends);

#endif
