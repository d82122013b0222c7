/* The core's containers against plain arrays, on seeded operations. */
#include "check.h"
#include "tunnel/ranges.h"
#include "tunnel/table.h"
#include "tunnel/timers.h"

enum {
    ITEMS = 200,
    STEPS = 20000,
};

static void test_ranges(uint64_t *state)
{
    struct ranges ranges = {0};
    bool present[ITEMS + 1] = {0};

    for (uint64_t prefix = 0; prefix < ITEMS;) {
        uint32_t number = between(state, 0, ITEMS - 1);

        CHECK(ranges_has(&ranges, number) == present[number]);
        if (!present[number])
            ranges_add(&ranges, number, 10 * number + 10);
        present[number] = true;
        while (present[prefix])
            prefix++;
        CHECK(ranges_prefix(&ranges).end == prefix && ranges_prefix(&ranges).mark == 10 * prefix);
    }
    ranges_add(&ranges, ITEMS + 5, 0);
    ranges_trim(&ranges, 1);
    CHECK(ranges.count == 1 && ranges_has(&ranges, 3) && !ranges_has(&ranges, ITEMS + 4));
    ranges_free(&ranges);
}

static void test_timers(uint64_t *state)
{
    struct timer items[ITEMS] = {0};
    struct timers timers = {0};

    for (int step = 0; step < STEPS; step++) {
        struct timer *timer = &items[between(state, 0, ITEMS - 1)], *first = NULL;

        if (one_in(state, 3))
            timers_cancel(&timers, timer);
        else
            timers_set(&timers, timer, between(state, 0, 30));
        for (timer = items; timer < items + ITEMS; timer++)
            if (timer->slot && (!first || timer->due < first->due ||
                                (timer->due == first->due && timer->order < first->order)))
                first = timer;
        CHECK(timers_due(&timers, 30) == first);
    }
    timers_free(&timers);
}

static void test_table(uint64_t *state)
{
    struct entry items[ITEMS];
    bool present[ITEMS] = {0};
    struct table table = {0};

    for (int step = 0; step < STEPS; step++) {
        uint32_t i = between(state, 0, ITEMS - 1);

        CHECK(table_find(&table, i << 8) == (present[i] ? &items[i] : NULL));
        items[i].key = i << 8;
        (present[i] ? table_remove : table_add)(&table, &items[i]);
        present[i] = !present[i];
    }
    table_free(&table);
}

int main(void)
{
    uint64_t state = 1;

    test_ranges(&state);
    test_timers(&state);
    test_table(&state);
}
