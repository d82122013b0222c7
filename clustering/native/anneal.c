/*
 * Simulated annealing by moves and swaps. Each cluster keeps the two largest sizes of every column,
 * so pricing a change takes one pass over the two videos, whatever the size of their clusters.
 */
#include "videos.h"

#include <math.h>
#include <stdlib.h>

enum {
    NOBODY = -1,
    /* What drawing and judging a step costs, in row blocks. */
    STEP_WORK = 12,
    /* The share of steps, in 256ths, that look past a video's neighbours, and that try a move. */
    FAR_STEPS = 24,
    MOVE_STEPS = 96,
    STEPS_PER_VIDEO = 8,
};

struct cluster {
    int32_t *first;  /* each column's largest size: the ceiling */
    int32_t *second; /* and the next, which equals it in a tie */
    int32_t *members;
    int32_t count;
    int32_t bytes;
    double price;
};

struct search {
    const struct library *library;
    const struct annealing *annealing;
    struct cluster *clusters;
    int32_t *labels;
    int32_t *seats; /* each video's position among its cluster's members */
    int32_t *empty_row;
    int32_t room; /* the most members that a cluster can hold */
    uint64_t random;
    int64_t work;
};

/* The analyzer cannot know that every label names a cluster that run() has set up. */
/* NOLINTBEGIN(clang-analyzer-core.NullDereference) */

/* SplitMix64. */
static uint64_t draw(struct search *search)
{
    uint64_t bits = search->random += 0x9e3779b97f4a7c15U;

    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31);
}

static int32_t draw_below(struct search *search, int32_t bound)
{
    return (int32_t)(((draw(search) >> 32) * (uint64_t)bound) >> 32);
}

static int32_t larger(int32_t a, int32_t b)
{
    return a > b ? a : b;
}

VECTORISED static int32_t ceiling_change(const struct cluster *cluster, const int32_t *leaving,
                                         const int32_t *joining, int32_t columns)
{
    int32_t change = 0;

    for (int32_t k = 0; k < (columns & -ROW_BLOCK); k++) {
        int32_t first = cluster->first[k];
        int32_t second = cluster->second[k];

        change += larger(leaving[k] == first ? second : first, joining[k]) - first;
    }
    return change;
}

VECTORISED static int32_t rank_row(int32_t *restrict first, int32_t *restrict second,
                                   const int32_t *restrict row, int32_t columns)
{
    int32_t added = 0;

    for (int32_t k = 0; k < (columns & -ROW_BLOCK); k++) {
        int32_t high = larger(first[k], row[k]);
        int32_t low = first[k] < row[k] ? first[k] : row[k];

        added += high - first[k];
        second[k] = larger(second[k], low);
        first[k] = high;
    }
    return added;
}

/* Ranks again each block of columns in which a video that has left was one of the two largest. */
VECTORISED static void forget_row(struct search *search, struct cluster *cluster, int32_t video)
{
    const int32_t *row = library_row(search->library, video);

    for (int32_t at = 0; at < search->library->lengths[video]; at += ROW_BLOCK) {
        int32_t first[ROW_BLOCK] = {0};
        int32_t second[ROW_BLOCK] = {0};
        int32_t ranked = 0;

        for (int32_t k = 0; k < ROW_BLOCK; k++)
            ranked |= (row[at + k] >= cluster->second[at + k]) & (row[at + k] > 0);
        if (!ranked)
            continue;
        for (int32_t seat = 0; seat < cluster->count; seat++) {
            const int32_t *other = library_row(search->library, cluster->members[seat]) + at;

#pragma GCC unroll 1
            for (int32_t k = 0; k < ROW_BLOCK; k++) {
                second[k] = larger(second[k], first[k] < other[k] ? first[k] : other[k]);
                first[k] = larger(first[k], other[k]);
            }
        }
        for (int32_t k = 0; k < ROW_BLOCK; k++) {
            cluster->bytes += first[k] - cluster->first[at + k];
            cluster->first[at + k] = first[k];
            cluster->second[at + k] = second[k];
        }
        search->work += cluster->count + STEP_WORK;
    }
}

static void join(struct search *search, int32_t video, int32_t label)
{
    const struct library *library = search->library;
    struct cluster *cluster = &search->clusters[label];
    int32_t columns = library_columns(library, video);

    search->labels[video] = label;
    search->seats[video] = cluster->count;
    cluster->members[cluster->count++] = video;
    cluster->price += library->prices[video];
    cluster->bytes +=
        rank_row(cluster->first, cluster->second, library_row(library, video), columns);
    search->work += STEP_WORK + 2 * (columns / ROW_BLOCK);
}

static void leave(struct search *search, int32_t video)
{
    struct cluster *cluster = &search->clusters[search->labels[video]];
    int32_t last = cluster->members[--cluster->count];

    cluster->members[search->seats[video]] = last;
    search->seats[last] = search->seats[video];
    cluster->price -= search->library->prices[video];
    forget_row(search, cluster, video);
}

/* What one side of a move or a swap needs to know about a video, or about nobody. */
struct traveller {
    const int32_t *row;
    int32_t columns;
    double price;
};

static struct traveller traveller(const struct search *search, int32_t video)
{
    const struct library *library = search->library;

    if (video == NOBODY)
        return (struct traveller){.row = search->empty_row};
    return (struct traveller){library_row(library, video), library_columns(library, video),
                              library->prices[video]};
}

static double cost_change(struct search *search, const struct cluster *cluster,
                          struct traveller leaving, struct traveller joining)
{
    int32_t columns = larger(leaving.columns, joining.columns);
    int32_t bytes = ceiling_change(cluster, leaving.row, joining.row, columns);

    search->work += columns / ROW_BLOCK;
    return bytes * cluster->price + (cluster->bytes + bytes) * (joining.price - leaving.price);
}

static int32_t draw_destination(struct search *search, int32_t video)
{
    const struct annealing *annealing = search->annealing;
    size_t list = (size_t)video * (size_t)annealing->neighbour_count;

    if (draw_below(search, 256) < FAR_STEPS)
        return search->labels[draw_below(search, search->library->count)];
    size_t pick = (size_t)draw_below(search, annealing->neighbour_count);
    return search->labels[annealing->neighbours[list + pick]];
}

static int32_t draw_partner(struct search *search, const struct cluster *from,
                            const struct cluster *to)
{
    if (from->count > search->library->min_size && to->count < search->room &&
        draw_below(search, 256) < MOVE_STEPS)
        return NOBODY;
    return to->members[draw_below(search, to->count)];
}

static bool accepts(struct search *search, double change)
{
    double temperature = search->annealing->temperature;

    if (change <= 0)
        return true;
    /* Most steps are hopeless, and are not worth an exponential. */
    if (change >= 16 * temperature)
        return false;
    return (double)(draw(search) >> 11) * 0x1p-53 < exp(-change / temperature);
}

static void step(struct search *search, int32_t video)
{
    int32_t from = search->labels[video];
    int32_t to = draw_destination(search, video);

    search->work += STEP_WORK / 2;
    if (from == to)
        return;
    search->work += STEP_WORK;
    int32_t partner = draw_partner(search, &search->clusters[from], &search->clusters[to]);
    struct traveller out = traveller(search, video);
    struct traveller back = traveller(search, partner);
    if (!accepts(search, cost_change(search, &search->clusters[from], out, back) +
                             cost_change(search, &search->clusters[to], back, out)))
        return;
    leave(search, video);
    if (partner != NOBODY) {
        leave(search, partner);
        join(search, partner, from);
    }
    join(search, video, to);
}

/* NOLINTEND(clang-analyzer-core.NullDereference) */

/* Similar videos sit in nearby rows, so taking them in order keeps their clusters in the cache. */
static void sweep(struct search *search)
{
    int32_t count = search->library->count;
    int32_t video = draw_below(search, count);

    for (search->work = 0; search->work < search->annealing->work; video = (video + 1) % count)
        for (int32_t taken = 0; taken < STEPS_PER_VIDEO; taken++)
            step(search, video);
}

/* A cluster of twice min_size is better split, so room beyond that is only for passing through. */
static int32_t room_for(const struct search *search)
{
    int32_t room = 3 * search->library->min_size;

    for (int32_t video = 0; video < search->library->count; video++)
        room = larger(room, ++search->clusters[search->labels[video]].count);
    return room;
}

static double run(struct search *search, int32_t clusters, int32_t *storage)
{
    size_t width = (size_t)search->library->width;
    double cost = 0;

    for (int32_t label = 0; label < clusters; label++) {
        int32_t *own = storage + (size_t)label * (2 * width + (size_t)search->room);

        search->clusters[label] =
            (struct cluster){.first = own, .second = own + width, .members = own + 2 * width};
    }
    for (int32_t video = 0; video < search->library->count; video++)
        join(search, video, search->labels[video]);
    sweep(search);
    for (int32_t video = 0; video < search->library->count; video++)
        cost += search->clusters[search->labels[video]].bytes * search->library->prices[video];
    return cost;
}

double videos_anneal(const struct library *library, const struct annealing *annealing,
                     int32_t clusters, int32_t *labels)
{
    struct search search = {
        .library = library,
        .annealing = annealing,
        .clusters = calloc((size_t)clusters, sizeof(*search.clusters)),
        .seats = calloc((size_t)library->count, sizeof(*search.seats)),
        .empty_row = calloc((size_t)library->width, sizeof(*search.empty_row)),
        .random = annealing->seed,
    };
    int32_t *storage = NULL;
    double cost = -1;

    if (!search.clusters || !search.seats || !search.empty_row)
        goto out;
    search.labels = labels;
    search.room = room_for(&search);
    storage = calloc((size_t)clusters * (2 * (size_t)library->width + (size_t)search.room),
                     sizeof(*storage));
    if (storage)
        cost = run(&search, clusters, storage);
out:
    free(storage);
    free(search.clusters);
    free(search.seats);
    free(search.empty_row);
    return cost;
}
