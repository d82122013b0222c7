#include "check.h"
#include "isolation/blur/arbiter.h"

enum {
    CAP = 20,
    LONG_MS = 1000000,
};

struct host {
    _Atomic uint8_t board;
    struct arbiter arbiter;
    struct blur_slot slots[2][BLUR_SLOTS];
    struct asker askers[2];
    nanos now;
};

/* Also stands for a new arbiter, on the board and rings that the last one left. */
static void start(struct host *host, nanos allowance)
{
    host->arbiter = (struct arbiter){.board = &host->board, .cap = CAP};
    for (size_t i = 0; i < COUNT_OF(host->askers); i++) {
        host->askers[i] = (struct asker){.slots = host->slots[i]};
        arbiter_add(&host->arbiter, &host->askers[i], allowance);
    }
}

static uint8_t pass(struct host *host, nanos time)
{
    arbiter_step(&host->arbiter, host->now += time);
    return host->board;
}

static uint8_t ask(struct host *host, size_t guest, size_t slot, uint8_t bits, uint32_t limit_ms)
{
    _Atomic uint64_t *request = &host->slots[guest][slot].request;

    *request = blur_pack((struct blur_word){blur_unpack(*request).serial + 1, bits, limit_ms});
    return pass(host, 0);
}

static bool answered(struct host *host, size_t guest, size_t slot, uint8_t bits, uint32_t outcome)
{
    uint32_t serial = blur_unpack(host->slots[guest][slot].request).serial;

    return host->slots[guest][slot].answer == blur_pack((struct blur_word){serial, bits, outcome});
}

static void test_the_largest_request_wins_under_the_cap(void)
{
    struct host host = {0};

    start(&host, NEVER);
    CHECK(pass(&host, SECOND) == 0);
    CHECK(ask(&host, 0, 0, 8, LONG_MS) == 8);
    CHECK(ask(&host, 1, 0, 12, LONG_MS) == 12);
    CHECK(ask(&host, 0, BLUR_SLOTS - 1, 255, LONG_MS) == CAP);
    CHECK(answered(&host, 0, 0, 8, BLUR_IN_FORCE));
    CHECK(answered(&host, 0, BLUR_SLOTS - 1, CAP, BLUR_IN_FORCE));
    CHECK(ask(&host, 0, BLUR_SLOTS - 1, 0, 0) == 12);
    arbiter_remove(&host.askers[1]);
    CHECK(answered(&host, 1, 0, 0, BLUR_WITHDRAWN) && host.board == 12);
    CHECK(pass(&host, 0) == 8);
    CHECK(ask(&host, 0, 0, 0, 0) == 0 && answered(&host, 0, 0, 0, BLUR_RETRACTED));
}

static void test_a_request_lapses_at_its_limit(void)
{
    struct host host = {0};

    start(&host, NEVER);
    ask(&host, 0, 0, 8, 5);
    CHECK(pass(&host, 5 * MILLISECOND - 1) == 8);
    CHECK(pass(&host, 1) == 0 && answered(&host, 0, 0, 0, BLUR_EXPIRED));
    pass(&host, SECOND);
    CHECK(asker_report(&host.askers[0], NEVER) == 5 * MILLISECOND);
    CHECK(asker_report(&host.askers[1], NEVER) == 0);
}

static void test_overlapping_requests_spend_one_allowance_and_stay_ended(void)
{
    struct host host = {0};

    start(&host, 10 * MILLISECOND);
    ask(&host, 0, 0, 8, LONG_MS);
    ask(&host, 0, 1, 9, LONG_MS);
    CHECK(pass(&host, 6 * MILLISECOND) == 9);
    CHECK(asker_report(&host.askers[0], 10 * MILLISECOND) == 6 * MILLISECOND);
    CHECK(pass(&host, 3 * MILLISECOND) == 9);
    CHECK(pass(&host, SECOND) == 0 && answered(&host, 0, 1, 0, BLUR_SPENT));
    CHECK(ask(&host, 0, 0, 8, LONG_MS) == 0 && answered(&host, 0, 0, 0, BLUR_SPENT));
    CHECK(asker_report(&host.askers[0], SECOND) == 4 * MILLISECOND);
    CHECK(pass(&host, MILLISECOND) == 0);
    CHECK(ask(&host, 0, 0, 8, LONG_MS) == 8);
}

static void test_a_new_arbiter_keeps_what_was_in_force_and_revives_nothing(void)
{
    struct host host = {0};

    start(&host, NEVER);
    ask(&host, 0, 0, 16, 1);
    ask(&host, 1, 0, 8, LONG_MS);
    CHECK(pass(&host, SECOND) == 8);
    host.arbiter = (struct arbiter){.board = &host.board, .cap = CAP, .inherited = host.board};
    CHECK(pass(&host, SECOND) == 8);
    start(&host, NEVER);
    CHECK(pass(&host, 0) == 8);
    CHECK(answered(&host, 0, 0, 0, BLUR_EXPIRED) && answered(&host, 1, 0, 8, BLUR_IN_FORCE));
}

int main(void)
{
    test_the_largest_request_wins_under_the_cap();
    test_a_request_lapses_at_its_limit();
    test_overlapping_requests_spend_one_allowance_and_stay_ended();
    test_a_new_arbiter_keeps_what_was_in_force_and_revives_nothing();
}
