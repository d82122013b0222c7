/* Which late answers the guest keeps, and for how long. */
#include "check.h"
#include "serve/late.h"

static struct late late;
static struct claim claims[10000];

static void keep(size_t number, bool is_safe, size_t bytes, nanos now)
{
    struct forward request = {.target = "/", .is_safe = is_safe};

    snprintf(request.token, sizeof request.token, "%zu", number);
    CHECK(!late_match(&late, &claims[number], &request));
    late_file(&late, &claims[number]);
    late_shelve(&late, &claims[number], bytes, now);
    CHECK(late_match(&late, &(struct claim){0}, &request) == &claims[number]);
}

static void forget_all(void)
{
    for (struct claim *claim; (claim = late_oldest(&late));)
        late_forget(&late, claim);
    CHECK(!late.by_key.count && !late.bytes[SHELF_SAFE] && !late.bytes[SHELF_UNSAFE]);
}

static void an_answer_is_kept_for_a_minute_however_it_grows(void)
{
    keep(0, false, 1, SECOND);
    keep(1, true, 1, 2 * SECOND);
    late_shelve(&late, &claims[0], 2, 3 * SECOND);
    CHECK(late_oldest(&late) == &claims[0] && claims[0].expiry == 61 * SECOND);
    forget_all();
}

static void what_can_be_asked_again_is_given_up_first(void)
{
    keep(0, false, 15 * MIB, 0);
    keep(1, true, 15 * MIB, 1);
    CHECK(!late_surplus(&late));
    keep(2, false, 20 * MIB, 2);
    CHECK(late_surplus(&late) == &claims[1]);
    late_forget(&late, &claims[1]);
    CHECK(late_surplus(&late) == &claims[0]);
    late_forget(&late, &claims[0]);
    CHECK(!late_surplus(&late));
    forget_all();
}

static void notices_of_lost_answers_are_bounded_too(void)
{
    size_t count = 0;

    for (; !late_surplus(&late); count++) {
        CHECK(count < COUNT_OF(claims));
        claims[count] = (struct claim){.shelf = SHELF_LOST};
        late_shelve(&late, &claims[count], 0, 0);
    }
    CHECK(count == 8193 && late_surplus(&late) == &claims[0]);
    forget_all();
}

int main(void)
{
    late_init(&late);
    an_answer_is_kept_for_a_minute_however_it_grows();
    what_can_be_asked_again_is_given_up_first();
    notices_of_lost_answers_are_bounded_too();
    table_free(&late.by_key);
}
