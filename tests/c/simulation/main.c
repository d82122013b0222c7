/* simulate FIRST COUNT: plays each seeded scenario twice, with different secrets. */
#include "world.h"

#include <inttypes.h>

static bool same(const struct observation *a, const struct observation *b)
{
    return a->time == b->time && a->port == b->port && a->what == b->what && a->size == b->size;
}

static void compare(struct world *a, const struct world *b)
{
    for (size_t i = 0; i < MIN(a->trace.count, b->trace.count); i++) {
        const struct observation *observation = fifo_at(&a->trace, i);

        a->now = observation->time;
        expect(a, same(observation, fifo_at(&b->trace, i)), "the traces are identical");
    }
    expect(a, a->trace.count == b->trace.count, "the traces are identical");
}

int main(int argc, char **argv)
{
    static struct world worlds[2];
    size_t observations = 0, responses = 0, frames = 0, recipes = 0, waits = 0, renewals = 0;
    size_t overflows = 0, strangers = 0, entries = 0;
    struct scenario scenario;

    CHECK(argc == 3);
    uint64_t first = strtoull(argv[1], NULL, 10), count = strtoull(argv[2], NULL, 10);
    uint64_t crowded_case = UINT64_MAX;

    for (uint64_t seed = first; seed < first + count; seed++) {
        uint64_t secrets = seed ^ 0x5ec7e75ec7e7U;

        scenario_draw(&scenario, seed);
        for (size_t i = 0; i < 2; i++)
            world_play(&worlds[i], &scenario, draw(&secrets));
        compare(&worlds[0], &worlds[1]);
        for (size_t i = 0; i < 2; i++) {
            crowded_case = worlds[i].crowded ? MIN(crowded_case, seed) : crowded_case;
            observations += worlds[i].trace.count;
            responses += worlds[i].intact_responses;
            frames += worlds[i].intact_frames;
            recipes += worlds[i].intact_recipes;
            waits += worlds[i].waits;
            renewals += worlds[i].renewals;
            overflows += worlds[i].overflows;
            strangers += worlds[i].strangers;
            entries += worlds[i].entries;
            fifo_clear(&worlds[i].trace);
        }
    }
    /* This is judged last, so that a leak through the turns is reported as the leak that it is. */
    scenario.seed = crowded_case;
    expect(&worlds[0], crowded_case == UINT64_MAX,
           "a guest has no more at once than its concurrency");
    printf("%" PRIu64 " cases agree: %zu observations, %zu intact responses, %zu intact frames, "
           "%zu intact recipes, %zu waits, %zu renewals, %zu overflows, %zu public responses, %zu "
           "entries\n",
           count, observations, responses, frames, recipes, waits, renewals, overflows, strangers,
           entries);
    return EXIT_SUCCESS;
}
