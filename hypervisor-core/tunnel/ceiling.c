#include "tunnel/ceiling.h"

enum {
    YIELD_PERCENT = 80,
    /* After a yield, rivals need this many round trips to notice the same overflow. */
    SETTLING_ROUNDS = 2,
    /* One that yields too cannot fill the queue again within this many. */
    REFILL_ROUNDS = 8,
    SNUBS_MAX = 2,
    FIRM_ROUNDS = 60,
};

void ceiling_init(struct ceiling *ceiling)
{
    *ceiling = (struct ceiling){.cells = WINDOW_MAX, .yielded_at = -1, .rounds = REFILL_ROUNDS};
}

void ceiling_end_round(struct ceiling *ceiling, bool queued)
{
    ceiling->rounds++;
    ceiling->firm_rounds -= ceiling->firm_rounds > 0;
    bool is_careful = ceiling->rounds < REFILL_ROUNDS || (queued && !ceiling->firm_rounds);
    /* CUBIC adds at least half a segment in a round trip, and more to a large window. */
    uint32_t rise =
        is_careful ? MAX(ceiling->cells / 128, ceiling->rounds % 2) : ceiling->cells / 4;

    ceiling->cells = MIN(ceiling->cells + rise, WINDOW_MAX);
}

bool ceiling_should_yield(struct ceiling *ceiling)
{
    if (ceiling->rounds >= REFILL_ROUNDS)
        return !ceiling->firm_rounds;
    if (ceiling->rounds >= SETTLING_ROUNDS && !ceiling->is_snubbed) {
        ceiling->is_snubbed = true;
        if (++ceiling->snubs >= SNUBS_MAX)
            ceiling->firm_rounds = FIRM_ROUNDS;
    }
    return false;
}

void ceiling_yield(struct ceiling *ceiling, uint32_t flight, uint32_t least, nanos now)
{
    *ceiling = (struct ceiling){
        .cells = MAX(flight * YIELD_PERCENT / 100, least),
        .yielded_at = now,
        .snubs = ceiling->is_snubbed ? ceiling->snubs : 0,
    };
}
