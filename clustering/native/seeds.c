/* First clusterings, for the annealing to start from. */
#include "videos.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A cluster that only gains members. */
struct pile {
    int32_t *ceiling;
    int32_t columns;
    int32_t bytes;
    int32_t members;
    double price;
};

VECTORISED static int32_t raise_ceiling(int32_t *restrict ceiling, const int32_t *restrict row,
                                        int32_t columns)
{
    int32_t added = 0;

    for (int32_t k = 0; k < columns; k++) {
        int32_t higher = row[k] > ceiling[k] ? row[k] : ceiling[k];

        added += higher - ceiling[k];
        ceiling[k] = higher;
    }
    return added;
}

static void pile_add(struct pile *pile, const struct library *library, int32_t video)
{
    int32_t columns = library_columns(library, video);

    pile->bytes += raise_ceiling(pile->ceiling, library_row(library, video), columns);
    pile->price += library->prices[video];
    pile->members++;
    if (columns > pile->columns)
        pile->columns = columns;
}

static void pile_clear(struct pile *pile)
{
    memset(pile->ceiling, 0, (size_t)pile->columns * sizeof(*pile->ceiling));
    *pile = (struct pile){.ceiling = pile->ceiling};
}

struct cut {
    double cost;   /* of the videos before this point */
    int32_t start; /* of the run that ends here */
};

static struct cut best_cut(const struct library *library, const int32_t *order,
                           const struct cut *cuts, int32_t end, struct pile *pile)
{
    struct cut best = {.cost = HUGE_VAL};

    pile_clear(pile);
    for (int32_t start = end - 1; start >= 0 && end - start < 2 * library->min_size; start--) {
        pile_add(pile, library, order[start]);
        double cost = cuts[start].cost + pile->bytes * pile->price;
        if (pile->members >= library->min_size && cost < best.cost)
            best = (struct cut){cost, start};
    }
    return best;
}

int32_t videos_cut(const struct library *library, const int32_t *order, int32_t *labels)
{
    struct cut *cuts = calloc((size_t)library->count + 1, sizeof(*cuts));
    struct pile pile = {.ceiling = calloc((size_t)library->width, sizeof(*pile.ceiling))};
    int32_t runs = -1;

    if (!cuts || !pile.ceiling)
        goto out;
    for (int32_t end = 1; end <= library->count; end++)
        cuts[end] = best_cut(library, order, cuts, end, &pile);
    runs = 0;
    for (int32_t end = library->count; end > 0; end = cuts[end].start, runs++)
        for (int32_t at = cuts[end].start; at < end; at++)
            labels[order[at]] = runs;
out:
    free(cuts);
    free(pile.ceiling);
    return runs;
}

struct round {
    const struct library *library;
    const struct greedy *greedy;
    struct pile pile;
    /* Per column, the sum of 1 / size - 1 over the members that reach it. */
    double *inverses;
    double segments;
};

/* The paper's formula, with one byte for each segment past a video's end. */
static double segment_overheads(const struct round *round)
{
    double sum = -round->segments;

    for (int32_t k = 0; k < round->pile.columns; k++)
        sum += round->pile.ceiling[k] * (round->inverses[k] + round->pile.members);
    return sum;
}

static void round_add(struct round *round, int32_t video)
{
    const int32_t *row = library_row(round->library, video);
    int32_t length = round->library->lengths[video];

    pile_add(&round->pile, round->library, video);
    round->segments += length;
    for (int32_t k = 0; round->greedy->by_segment && k < length; k++)
        round->inverses[k] += 1.0 / (row[k] > 1 ? row[k] : 1) - 1;
}

static void try_length(struct round *round, int32_t length, struct dominated *best)
{
    const struct greedy *greedy = round->greedy;
    struct pile *pile = &round->pile;
    int32_t judged = round->library->min_size - 1;

    memset(round->inverses, 0, (size_t)pile->columns * sizeof(*round->inverses));
    round->segments = 0;
    pile_clear(pile);
    for (int32_t end = 1; end <= greedy->count; end++) {
        if (round->library->lengths[greedy->videos[end - 1]] <= length)
            round_add(round, greedy->videos[end - 1]);
        /* A peak dominates all of its equals, so a set cannot end among them. */
        if (pile->members <= judged ||
            (end < greedy->count && greedy->peaks[end] == greedy->peaks[end - 1]))
            continue;
        judged = pile->members;
        double cost = greedy->by_segment ? segment_overheads(round) : pile->bytes * pile->price;
        if (cost / pile->members < best->mean_cost)
            *best = (struct dominated){length, end, cost / pile->members};
    }
}

int32_t videos_best_dominated(const struct library *library, const struct greedy *greedy,
                              struct dominated *best)
{
    size_t width = (size_t)library->width;
    bool *tried = calloc(width + 1, sizeof(*tried));
    struct round round = {
        .library = library,
        .greedy = greedy,
        .pile.ceiling = calloc(width, sizeof(*round.pile.ceiling)),
        .inverses = calloc(width, sizeof(*round.inverses)),
    };
    int32_t status = -1;

    if (!tried || !round.pile.ceiling || !round.inverses)
        goto out;
    *best = (struct dominated){.mean_cost = HUGE_VAL};
    for (int32_t at = 0; at < greedy->count; at++) {
        int32_t length = library->lengths[greedy->videos[at]];

        if (!tried[length])
            try_length(&round, length, best);
        tried[length] = true;
    }
    status = 0;
out:
    free(tried);
    free(round.pile.ceiling);
    free(round.inverses);
    return status;
}
