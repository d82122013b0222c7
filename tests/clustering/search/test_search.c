/* The compiled searches against plain reference calculations, on random inputs. */
#include "partition.h"
#include "videos.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

enum {
    TRIALS = 200,
    MAX_COUNT = 40,
    WIDTH = 3 * ROW_BLOCK
};

static void check(bool holds, const char *condition, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "test_search.c:%d: %s\n", line, condition);
    abort();
}

static int32_t below(int32_t bound)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int32_t)((state >> 33) % (uint64_t)bound);
}

/* Prices are whole numbers, so costs are exact and can be compared for equality. */
static double least_cost(const int64_t *sizes, const double *tail, const bool *joined,
                         int32_t count, int32_t min_size)
{
    double cost[MAX_COUNT + 1] = {0};

    for (int32_t end = 1; end <= count; end++) {
        cost[end] = HUGE_VAL;
        for (int32_t start = 0; start + min_size <= end; start++) {
            double run = (double)sizes[end - 1] * (tail[start] - tail[end]);

            if (start == 0 || !joined[start])
                cost[end] = fmin(cost[end], cost[start] + run);
        }
    }
    return cost[count];
}

static void test_partition_is_optimal(void)
{
    int32_t count = 1 + below(MAX_COUNT);
    int32_t min_size = 1 + below(count < 6 ? count : 6);
    int64_t sizes[MAX_COUNT] = {0};
    double tail[MAX_COUNT + 1] = {0};
    bool joined[MAX_COUNT] = {0};
    int32_t ends[MAX_COUNT];

    for (int32_t at = 1; at < count; at++) {
        sizes[at] = sizes[at - 1] + (below(2) ? below(1000) : 0);
        joined[at] = below(4) == 0;
    }
    for (int32_t at = count - 1; at >= 0; at--)
        tail[at] = tail[at + 1] + (below(3) ? below(100) : 0);

    int32_t runs = partition_sorted(sizes, tail, joined, count, min_size, ends);
    double cost = 0;
    CHECK(runs > 0 && ends[runs - 1] == count);
    for (int32_t run = 0, start = 0; run < runs; start = ends[run++]) {
        CHECK(ends[run] - start >= min_size && !joined[start]);
        cost += (double)sizes[ends[run] - 1] * (tail[start] - tail[ends[run]]);
    }
    CHECK(cost == least_cost(sizes, tail, joined, count, min_size));
}

struct sample {
    int32_t sizes[MAX_COUNT * WIDTH];
    int32_t lengths[MAX_COUNT];
    double prices[MAX_COUNT];
    int32_t order[MAX_COUNT];
    struct library library;
};

/* Sizes come from a small range, so that ties and empty segments are common. */
static void sample_fill(struct sample *sample)
{
    int32_t count = 4 + below(MAX_COUNT - 3);

    memset(sample, 0, sizeof(*sample));
    for (int32_t video = 0; video < count; video++) {
        sample->lengths[video] = 1 + below(WIDTH);
        sample->prices[video] = below(5);
        sample->order[video] = count - 1 - video;
        for (int32_t k = 0; k < sample->lengths[video]; k++)
            sample->sizes[video * WIDTH + k] = below(6);
    }
    sample->library = (struct library){sample->sizes, sample->lengths, sample->prices,
                                       count,         WIDTH,           1 + below(4)};
}

static double checked_cluster_cost(const struct library *library, const int32_t *labels,
                                   int32_t label)
{
    double ceiling[WIDTH] = {0};
    double price = 0;
    double bytes = 0;
    int32_t members = 0;

    for (int32_t video = 0; video < library->count; video++) {
        if (labels[video] != label)
            continue;
        members++;
        price += library->prices[video];
        for (int32_t k = 0; k < WIDTH; k++)
            ceiling[k] = fmax(ceiling[k], library_row(library, video)[k]);
    }
    CHECK(members >= library->min_size);
    for (int32_t k = 0; k < WIDTH; k++)
        bytes += ceiling[k];
    return bytes * price;
}

static double checked_cost(const struct library *library, const int32_t *labels, int32_t clusters)
{
    double cost = 0;

    for (int32_t label = 0; label < clusters; label++)
        cost += checked_cluster_cost(library, labels, label);
    return cost;
}

static void test_annealing_keeps_its_books(const struct sample *sample)
{
    const struct library *library = &sample->library;
    struct annealing annealing = {sample->order, 1, .temperature = 200, .work = 30000};
    int32_t labels[MAX_COUNT] = {0};
    int32_t clusters = videos_cut(library, sample->order, labels);

    CHECK(clusters > 0);
    double hot = videos_anneal(library, &annealing, clusters, labels);
    CHECK(hot == checked_cost(library, labels, clusters));

    annealing.temperature = 0;
    double cold = videos_anneal(library, &annealing, clusters, labels);
    CHECK(cold == checked_cost(library, labels, clusters));
    CHECK(cold <= hot);
}

static void test_the_greedy_prices_the_set_it_names(const struct sample *sample)
{
    const struct library *library = &sample->library;
    int32_t peaks[MAX_COUNT] = {0};
    int32_t labels[MAX_COUNT] = {0};
    struct greedy greedy = {sample->order, peaks, library->count, .by_segment = true};
    struct dominated best;
    int32_t members = 0;

    for (int32_t at = 0; at < library->count; at++)
        peaks[at] = at / 2;
    CHECK(videos_best_dominated(library, &greedy, &best) == 0 && best.end >= library->min_size);
    greedy.by_segment = false;
    CHECK(videos_best_dominated(library, &greedy, &best) == 0);
    CHECK(best.end % 2 == 0 || best.end == library->count);
    for (int32_t at = 0; at < best.end; at++) {
        labels[sample->order[at]] = library->lengths[sample->order[at]] <= best.length;
        members += labels[sample->order[at]];
    }
    CHECK(best.mean_cost == checked_cluster_cost(library, labels, 1) / members);
}

int main(void)
{
    static struct sample sample;

    for (int trial = 0; trial < TRIALS; trial++) {
        test_partition_is_optimal();
        sample_fill(&sample);
        test_annealing_keeps_its_books(&sample);
        test_the_greedy_prices_the_set_it_names(&sample);
    }
    return 0;
}
