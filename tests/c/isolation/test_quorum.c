/* StopWatch's medians, against simulated replicas on a simulated clock. */
#include "check.h"
#include "isolation/gate/quorum.h"

static void report(struct quorum *quorum, unsigned member, int64_t instructions)
{
    struct result result = {(nanos)quorum->members[member].position, instructions};

    quorum_take_result(quorum, member, (struct span){(const uint8_t *)&result, sizeof result});
}

static unsigned count_releases(struct quorum *quorum)
{
    unsigned count = 0;

    for (struct buffer body; quorum_release(quorum, &body); buffer_free(&body))
        count++;
    return count;
}

static void advance(struct quorum *quorum, unsigned member, unsigned steps)
{
    while (steps--)
        report(quorum, member, 0);
}

static void propose(struct quorum *quorum, unsigned member)
{
    quorum_propose(quorum, member, quorum->members[member].position + OFFSET);
}

static void test_input_lands_at_the_median(void)
{
    struct quorum quorum;
    uint64_t step;

    quorum_init(&quorum, 3);
    quorum_open_ballot(&quorum, 0);
    for (unsigned i = 0; i < 3; i++) {
        CHECK(!quorum_decide(&quorum, 0, &step));
        advance(&quorum, i, (unsigned[]){3, 1, 2}[i]);
        propose(&quorum, i);
    }
    CHECK(quorum_decide(&quorum, 0, &step) && step == 2 + OFFSET);

    quorum_open_ballot(&quorum, 0);
    propose(&quorum, 0);
    propose(&quorum, 2);
    CHECK(!quorum_decide(&quorum, PROPOSAL_PATIENCE - 1, &step));
    CHECK(quorum_decide(&quorum, PROPOSAL_PATIENCE, &step) && step == 2 + OFFSET);
    propose(&quorum, 1);
    CHECK(quorum_living(&quorum) == 3);
    quorum_free(&quorum);
}

static void test_output_waits_for_a_majority(void)
{
    struct quorum quorum;

    quorum_init(&quorum, 5);
    for (unsigned i = 0; i < 5; i++) {
        advance(&quorum, i, 2);
        CHECK(count_releases(&quorum) == (i == 2 ? 2 : 0));
    }
    CHECK(quorum_living(&quorum) == 5);
    quorum_free(&quorum);
}

/* First, between the others, or after the release. */
static void test_the_odd_one_out_is_lost(unsigned odd)
{
    struct quorum quorum;
    unsigned released = 0;

    quorum_init(&quorum, 3);
    for (unsigned i = 0; i < 3; i++) {
        report(&quorum, i, i == odd);
        released += count_releases(&quorum);
    }
    CHECK(released == 1 && quorum_living(&quorum) == 2);
    CHECK(quorum.members[odd].fate == FATE_DIVERGED);
    report(&quorum, (odd + 1) % 3, 1);
    report(&quorum, (odd + 2) % 3, 2);
    CHECK(!count_releases(&quorum) && !quorum_holds(&quorum));
    quorum_free(&quorum);
}

static void test_a_trailer_holds_up_nobody_until_it_is_given_up(void)
{
    struct quorum quorum;

    quorum_init(&quorum, 3);
    for (unsigned step = 0; step <= LAG_MAX; step++) {
        CHECK(quorum_living(&quorum) == 3);
        advance(&quorum, 0, 1);
        advance(&quorum, 1, 1);
        CHECK(count_releases(&quorum) == 1);
    }
    CHECK(quorum.members[2].fate == FATE_LAGGED);
    quorum_free(&quorum);
}

/* Whatever the replicas' speeds, and whichever die, no median lies in a replica's past. */
static void test_no_input_comes_too_late(uint64_t seed)
{
    unsigned size = one_in(&seed, 2) ? 3 : 5, speeds[MEMBERS_MAX] = {0};
    uint64_t horizon = 0, inputs = 0, last = 0, step;
    struct quorum quorum;

    quorum_init(&quorum, size);
    for (unsigned i = 0; i < size; i++)
        speeds[i] = between(&seed, 1, 8);
    for (nanos now = 0; now < SECOND; now += 200 * MICROSECOND) {
        unsigned i = between(&seed, 0, size - 1);
        const struct member *member = &quorum.members[i];

        if (member->proposed < inputs && one_in(&seed, speeds[i]))
            propose(&quorum, i);
        if (member->position < horizon && one_in(&seed, speeds[i]))
            advance(&quorum, i, 1);
        if (one_in(&seed, 3000) && quorum_living(&quorum) > size / 2 + 1)
            quorum_lose(&quorum, i, FATE_DIED);
        if (one_in(&seed, 20) && quorum.ballots.count < BALLOTS_MAX && ++inputs)
            quorum_open_ballot(&quorum, now);
        for (; quorum_decide(&quorum, now, &step); last = step)
            CHECK(step >= horizon && step >= last);
        count_releases(&quorum);
        CHECK(quorum_horizon(&quorum) >= horizon && member->fate != FATE_DIVERGED);
        horizon = quorum_horizon(&quorum);
    }
    CHECK(quorum.agreed > 50 && quorum.decided > 100);
    quorum_free(&quorum);
}

int main(void)
{
    test_input_lands_at_the_median();
    test_output_waits_for_a_majority();
    for (unsigned odd = 0; odd < 3; odd++)
        test_the_odd_one_out_is_lost(odd);
    test_a_trailer_holds_up_nobody_until_it_is_given_up();
    for (uint64_t seed = 0; seed < 200; seed++)
        test_no_input_comes_too_late(seed);
    return 0;
}
