#include "isolation/blur/arbiter.h"

static void end(struct claim *claim, enum blur_outcome outcome)
{
    if (claim->answer.value == BLUR_IN_FORCE)
        claim->answer = (struct blur_word){claim->answer.serial, 0, outcome};
}

static void publish_answers(struct asker *asker)
{
    for (size_t i = 0; i < BLUR_SLOTS; i++) {
        uint64_t answer = blur_pack(asker->claims[i].answer);

        if (atomic_load(&asker->slots[i].answer) != answer)
            atomic_store(&asker->slots[i].answer, answer);
    }
}

void arbiter_add(struct arbiter *arbiter, struct asker *asker, nanos allowance)
{
    for (size_t i = 0; i < BLUR_SLOTS; i++) {
        uint64_t request = atomic_load(&asker->slots[i].request);
        struct blur_word answer = blur_unpack(atomic_load(&asker->slots[i].answer));

        if (answer.serial == blur_unpack(request).serial && answer.value > BLUR_IN_FORCE)
            asker->claims[i] = (struct claim){request, {answer.serial, 0, answer.value}};
    }
    asker->allowance = allowance;
    LIST_INSERT_HEAD(&arbiter->askers, asker, link);
}

void arbiter_remove(struct asker *asker)
{
    for (size_t i = 0; i < BLUR_SLOTS; i++)
        end(&asker->claims[i], BLUR_WITHDRAWN);
    publish_answers(asker);
    LIST_REMOVE(asker, link);
}

nanos asker_report(struct asker *asker, nanos allowance)
{
    nanos used = asker->unreported;

    asker->allowance = later(allowance - used, 0);
    asker->unreported = 0;
    return used;
}

/* Time past the allowance's end is not charged, because it passes only if the arbiter is late. */
static void charge(struct asker *asker, nanos elapsed)
{
    nanos used = asker->in_force ? earlier(elapsed, asker->allowance) : 0;

    asker->allowance -= used;
    asker->unreported += used;
}

static bool take_request(struct claim *claim, uint64_t packed, uint8_t cap, nanos now)
{
    struct blur_word request = blur_unpack(packed);

    if (packed == claim->request)
        return false;
    *claim = (struct claim){
        .request = packed,
        .answer = {request.serial, MIN(request.bits, cap),
                   request.bits ? BLUR_IN_FORCE : BLUR_RETRACTED},
        .until = now + request.value * MILLISECOND,
    };
    return true;
}

/* Returns the most bits that the guest has in force. */
static uint8_t judge(struct asker *asker, nanos now)
{
    uint8_t bits = 0;

    for (struct claim *claim = asker->claims; claim < asker->claims + BLUR_SLOTS; claim++) {
        if (!asker->allowance)
            end(claim, BLUR_SPENT);
        if (now >= claim->until)
            end(claim, BLUR_EXPIRED);
        bits = MAX(bits, claim->answer.bits);
    }
    asker->in_force = bits > 0;
    return bits;
}

bool arbiter_step(struct arbiter *arbiter, nanos now)
{
    uint8_t bits = arbiter->inherited;
    bool asked = false;
    struct asker *asker;

    LIST_FOREACH (asker, &arbiter->askers, link) {
        charge(asker, now - arbiter->charged_until);
        for (size_t i = 0; i < BLUR_SLOTS; i++)
            asked |= take_request(&asker->claims[i], atomic_load(&asker->slots[i].request),
                                  arbiter->cap, now);
        uint8_t own = judge(asker, now);

        bits = MAX(bits, own);
    }
    arbiter->charged_until = now;
    if (bits > atomic_load(arbiter->board))
        atomic_store(arbiter->board, bits);
    LIST_FOREACH (asker, &arbiter->askers, link)
        publish_answers(asker);
    if (bits < atomic_load(arbiter->board))
        atomic_store(arbiter->board, bits);
    return asked;
}
