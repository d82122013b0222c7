/*
 * Searches over clusterings of videos. A cluster costs its ceiling's bytes, the sum of the
 * per-segment maxima, times the sum of its members' prices.
 */
#ifndef EVENWIRE_VIDEOS_H
#define EVENWIRE_VIDEOS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Rows are padded to whole blocks, so that their loops need no scalar remainder. */
enum {
    ROW_BLOCK = 16
};

/* The loops over rows use integers only, so every clone gives the same answer. */
#if defined(__x86_64__) && defined(__GLIBC__)
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

struct library {
    /* `count` rows of `width` sizes, zero past a video's end. The column maxima sum to < 2^31. */
    const int32_t *sizes;
    const int32_t *lengths; /* the columns that each row uses */
    const double *prices;   /* what one byte of ceiling costs each video */
    int32_t count;
    int32_t width; /* a multiple of ROW_BLOCK */
    int32_t min_size;
};

struct annealing {
    const int32_t *neighbours; /* `neighbour_count` similar videos for each video */
    int32_t neighbour_count;
    double temperature;
    int64_t work; /* when to stop, in row blocks visited: a clock would not be repeatable */
    uint64_t seed;
};

/* One round of the Pacer paper's greedy. */
struct greedy {
    const int32_t *videos; /* the `count` still unclustered, by rising peak */
    const int32_t *peaks;  /* the largest segment of each of those */
    int32_t count;
    bool by_segment; /* judge a set by each segment's overhead, not by its cost */
};

/* A set that the greedy may take: videos up to `length` long, among the first `end`. */
struct dominated {
    int32_t length;
    int32_t end;
    double mean_cost;
};

static inline const int32_t *library_row(const struct library *library, int32_t video)
{
    return library->sizes + (size_t)video * (size_t)library->width;
}

static inline int32_t library_columns(const struct library *library, int32_t video)
{
    return (library->lengths[video] + ROW_BLOCK - 1) & -ROW_BLOCK;
}

/*
 * Improves `labels`, which number `clusters` clusters of at least min_size, by moves and swaps at
 * one temperature. Returns the cost of the result, or -1 if memory ran out.
 */
double videos_anneal(const struct library *library, const struct annealing *annealing,
                     int32_t clusters, int32_t *labels);

/*
 * Cuts `order`, a permutation of the videos, into the cheapest runs of min_size to 2 * min_size -
 * 1, and writes each video's run to `labels`. Returns the runs, or -1 if memory ran out.
 */
int32_t videos_cut(const struct library *library, const int32_t *order, int32_t *labels);

/*
 * Writes to `best` the dominated set of at least min_size with the least mean cost. Returns 0, or
 * -1 if memory ran out.
 */
int32_t videos_best_dominated(const struct library *library, const struct greedy *greedy,
                              struct dominated *best);

#endif
