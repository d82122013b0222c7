#include "check.h"
#include "tunnel/admission.h"

enum {
    LIMIT = 6400,
    SMALL = 100,
};

static struct admission admission;

static void join(struct reservation *reservation, uint64_t key, size_t bytes)
{
    *reservation = (struct reservation){.holder = admission_holder(&admission, key)};
    admission_join(&admission, reservation, bytes);
}

static size_t grant_all(void)
{
    size_t count = 0;

    for (struct reservation *next; (next = admission_next(&admission, SIZE_MAX)); count++)
        admission_grant(&admission, next);
    return count;
}

static void leave_all(struct reservation *reservations, size_t count)
{
    for (size_t i = 0; i < count; i++)
        admission_leave(&admission, &reservations[i]);
    CHECK(!admission.held && !admission.waiting && !admission.seat_taken);
    for (uint64_t key = 0; admission.holders.count; key++)
        admission_review_holder(&admission, admission_holder(&admission, key));
    admission_free(&admission);
}

static void test_a_key_with_many_waiting_takes_every_other_turn(void)
{
    const uint64_t keys[] = {7, 7, 7, 7, 8, 8, 9};
    const size_t served[] = {0, 4, 1, 5, 3};
    struct reservation all[COUNT_OF(keys)];

    admission_init(&admission, LIMIT);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        join(&all[i], keys[i], SMALL);
    admission_leave(&admission, &all[2]);
    admission_leave(&admission, &all[6]);
    for (size_t i = 0; i < COUNT_OF(served); i++) {
        CHECK(admission_next(&admission, SIZE_MAX) == &all[served[i]]);
        admission_grant(&admission, &all[served[i]]);
    }
    CHECK(!admission_next(&admission, SIZE_MAX));
    leave_all(all, COUNT_OF(all));
}

static void test_one_key_leaves_half_to_the_others(void)
{
    struct reservation all[LIMIT / SMALL + 1], *other = &all[LIMIT / SMALL];

    admission_init(&admission, LIMIT);
    for (struct reservation *each = all; each < other; each++)
        join(each, 1, SMALL);
    CHECK(grant_all() == LIMIT / SMALL / 2);
    join(other, 2, SMALL);
    CHECK(grant_all() == 1 && other->state == RESERVATION_HELD);
    leave_all(all, COUNT_OF(all));
}

static void test_a_small_one_passes_any_number_of_large_ones(void)
{
    struct reservation all[100], *small = &all[99];

    admission_init(&admission, LIMIT);
    for (size_t i = 0; i < 99; i++)
        join(&all[i], i, i % 2 ? LIMIT / 4 : 2 * LIMIT);
    CHECK(grant_all() > 1 && admission.seat_taken);
    join(small, 0, SMALL);
    CHECK(grant_all() == 1 && small->state == RESERVATION_HELD);
    leave_all(all, COUNT_OF(all));
}

static void test_sizes_take_turns_at_the_spare_seat(void)
{
    struct reservation all[10], *huge = &all[8], *small = &all[9];

    admission_init(&admission, LIMIT);
    for (size_t i = 0; i < 8; i++)
        join(&all[i], 1, LIMIT / 8);
    CHECK(grant_all() == 5 && all[4].state == RESERVATION_SEATED);
    join(huge, 2, LIMIT);
    join(small, 1, SMALL);
    CHECK(grant_all() == 1);
    admission_leave(&admission, &all[4]);
    CHECK(grant_all() == 1 && huge->state == RESERVATION_SEATED);
    leave_all(all, COUNT_OF(all));
}

static void test_those_that_can_never_fit_block_none_that_can(void)
{
    struct reservation all[40];

    admission_init(&admission, LIMIT);
    for (size_t i = 0; i < COUNT_OF(all); i++)
        join(&all[i], i, i < 39 ? LIMIT / 2 + 1 : LIMIT / 2);
    CHECK(grant_all() == 2 && all[39].state == RESERVATION_HELD);
    leave_all(all, COUNT_OF(all));
}

static void test_any_order_keeps_the_limit_and_serves_everyone(void)
{
    struct reservation all[200] = {0};
    uint64_t state = 1;

    admission_init(&admission, LIMIT);
    for (int step = 0; step < 20000; step++) {
        struct reservation *each = &all[between(&state, 0, COUNT_OF(all) - 1)];

        if (each->state == RESERVATION_NONE)
            join(each, between(&state, 0, 30), between(&state, 1, 1U << between(&state, 1, 14)));
        else if (each->state != RESERVATION_WAITING)
            admission_leave(&admission, each);
        grant_all();
        CHECK(admission.held <= LIMIT);
    }
    while (admission.waiting) {
        for (size_t i = 0; i < COUNT_OF(all); i++)
            if (all[i].state != RESERVATION_WAITING)
                admission_leave(&admission, &all[i]);
        CHECK(grant_all() > 0);
    }
    leave_all(all, COUNT_OF(all));
}

static void test_a_newcomer_passes_any_number_of_tags_at_their_cap(void)
{
    enum {
        TAGS = 40,
        EACH = TAG_RESERVATIONS_MAX + 1
    };
    static struct reservation all[TAGS * EACH + 1];
    struct reservation *newcomer = &all[COUNT_OF(all) - 1];

    admission_init(&admission, (size_t)100 * LIMIT);
    admission.is_public = true;
    for (struct reservation *each = all; each < newcomer; each++) {
        join(each, (uint64_t)(each - all) / EACH, 1);
        for (int i = 0; i < 3; i++)
            grant_all();
    }
    CHECK(admission.waiting == TAGS);
    join(newcomer, TAGS, 1);
    /* One search tries 16 lanes, and a busy service searches after each train. */
    CHECK(grant_all() + grant_all() + grant_all() == 1 && newcomer->state == RESERVATION_HELD);
    leave_all(all, COUNT_OF(all));
}

static void test_any_order_keeps_the_caps_of_public_tunnels_and_serves_them_all(void)
{
    struct reservation all[200] = {0};
    struct quota quotas[8] = {0};
    struct admission keyed;
    uint64_t state = 1;

    admission_init(&keyed, 0);
    admission_init(&admission, 0);
    admission_share(&keyed, &admission, (size_t)2 * LIMIT);
    for (size_t i = 0; i < COUNT_OF(quotas); i++)
        TAILQ_INIT(&quotas[i].deferred);
    for (int step = 0; step < 20000; step++) {
        size_t i = between(&state, 0, COUNT_OF(all) - 1), tunnel = i % COUNT_OF(quotas);

        if (all[i].state == RESERVATION_NONE) {
            all[i] = (struct reservation){.holder = admission_holder(&admission, tunnel % 3),
                                          .quota = &quotas[tunnel]};
            admission_join(&admission, &all[i], between(&state, 1, 1U << between(&state, 1, 14)));
        } else if (all[i].state > RESERVATION_WAITING || one_in(&state, 8)) {
            admission_leave(&admission, &all[i]);
        }
        grant_all();
        CHECK(admission.held <= LIMIT && quotas[tunnel].count <= TUNNEL_RESERVATIONS_MAX &&
              quotas[tunnel].bytes[0] <= 2 * LIMIT / TUNNEL_FRACTION);
    }
    do {
        for (size_t i = 0; i < COUNT_OF(all); i++)
            if (all[i].state > RESERVATION_WAITING)
                admission_leave(&admission, &all[i]);
    } while (grant_all());
    for (size_t i = 0; i < COUNT_OF(all); i++)
        CHECK(all[i].state == RESERVATION_NONE);
    leave_all(all, COUNT_OF(all));
}

int main(void)
{
    test_a_key_with_many_waiting_takes_every_other_turn();
    test_one_key_leaves_half_to_the_others();
    test_a_small_one_passes_any_number_of_large_ones();
    test_sizes_take_turns_at_the_spare_seat();
    test_those_that_can_never_fit_block_none_that_can();
    test_any_order_keeps_the_limit_and_serves_everyone();
    test_a_newcomer_passes_any_number_of_tags_at_their_cap();
    test_any_order_keeps_the_caps_of_public_tunnels_and_serves_them_all();
}
