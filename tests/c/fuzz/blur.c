/* A hostile guest writes anything in its slots, answers included, beside an honest one. The board
 * must stay under the cap, cover the honest request, and exceed it for no longer than the hostile
 * guest's allowance.
 *
 * Each step is a byte that picks a word, a byte of milliseconds to pass, and the word's value. */
#include "check.h"
#include "isolation/blur/arbiter.h"

#define ALLOWANCE (300 * MILLISECOND)

enum {
    CAP = 20,
    HONEST_BITS = 4,
    STEP_SIZE = 10,
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct blur_slot hostile_slots[BLUR_SLOTS] = {0}, honest_slots[BLUR_SLOTS] = {0};
    struct asker hostile = {.slots = hostile_slots}, honest = {.slots = honest_slots};
    _Atomic uint8_t board = 0;
    struct arbiter arbiter = {.board = &board, .cap = CAP};
    nanos now = 0, coarser_for = 0;

    honest_slots[0].request = blur_pack((struct blur_word){1, HONEST_BITS, UINT32_MAX});
    arbiter_add(&arbiter, &honest, NEVER);
    arbiter_add(&arbiter, &hostile, ALLOWANCE);
    for (; size >= STEP_SIZE; data += STEP_SIZE, size -= STEP_SIZE) {
        struct blur_slot *slot = &hostile_slots[data[0] % BLUR_SLOTS];

        *(data[0] & 0x80 ? &slot->answer : &slot->request) = load_le(data + 2, 8);
        if (data[0] & 0x40) { /* as when hyblur is started again */
            LIST_REMOVE(&hostile, link);
            memset(hostile.claims, 0, sizeof hostile.claims);
            arbiter_add(&arbiter, &hostile, hostile.allowance);
        }
        arbiter_step(&arbiter, now);
        CHECK(board >= HONEST_BITS && board <= CAP);
        CHECK(board == HONEST_BITS || coarser_for < ALLOWANCE);
        CHECK(blur_unpack(honest_slots[0].answer).value == BLUR_IN_FORCE);
        now += data[1] * MILLISECOND;
        coarser_for += board > HONEST_BITS ? data[1] * MILLISECOND : 0;
    }
    CHECK(asker_report(&hostile, 0) <= ALLOWANCE);
    return 0;
}
