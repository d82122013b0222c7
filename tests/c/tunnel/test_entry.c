/* The entry schedule carries whatever a page's own schedule would. */
#include "check.h"
#include "tunnel/schedule.h"

enum {
    SCHEDULES = 4,
    RUNS_MAX = 3,
};

static void draw_schedule(struct schedule *schedule, struct run *runs, uint64_t *state)
{
    nanos offset = 0;

    *schedule = (struct schedule){.runs = runs, .run_count = between(state, 1, RUNS_MAX)};
    for (uint32_t i = 0; i < schedule->run_count; i++) {
        offset += between(state, 0, 50 * MILLISECOND);
        runs[i] = (struct run){offset, between(state, 1, 40), between(state, 0, MILLISECOND)};
        schedule->cells += runs[i].count;
        offset += (nanos)runs[i].count * runs[i].spacing_ns;
    }
}

/* A guest that is just in time for the schedule's last N cells is in time for the cover's. */
static void check_covered(const struct schedule *schedule, struct run cover)
{
    nanos position = (nanos)cover.count - schedule->cells;

    CHECK(position >= 0 && cover.offset >= schedule->runs[0].offset);
    for (const struct run *run = schedule->runs; run < schedule->runs + schedule->run_count; run++)
        for (nanos i = 0; i < run->count; i++, position++)
            CHECK(cover.offset + position * cover.spacing_ns >= run->offset + i * run->spacing_ns);
}

int main(void)
{
    for (uint64_t seed = 0; seed < 2000; seed++) {
        struct run runs[SCHEDULES][RUNS_MAX];
        struct schedule schedules[SCHEDULES];
        bool marks[SCHEDULES];
        uint64_t state = seed;
        uint32_t most = 0;

        for (size_t i = 0; i < SCHEDULES; i++) {
            draw_schedule(&schedules[i], runs[i], &state);
            marks[i] = i == seed % SCHEDULES || one_in(&state, 2);
            most = MAX(most, marks[i] * schedules[i].cells);
        }
        struct run cover = run_covering(schedules, marks, SCHEDULES);

        CHECK(cover.count == most);
        for (size_t i = 0; i < SCHEDULES; i++)
            if (marks[i])
                check_covered(&schedules[i], cover);
    }
}
