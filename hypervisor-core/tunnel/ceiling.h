/* The bound that congestion puts on the window, which is what shares a bottleneck with TCP.
 *
 * Beside a rival such as CUBIC it behaves as that does: it falls at a loss and rises slowly. A
 * rival such as BBR ignores loss, and takes at once what it is left. If that happens twice in a
 * row, the ceiling stands firm for a while before it yields again. */
#pragma once

#include "tunnel/base.h"

enum {
    WINDOW_MAX = 1 << 16,
};

struct ceiling {
    uint32_t cells;
    nanos yielded_at;
    uint32_t rounds;      /* round trips since then */
    uint32_t firm_rounds; /* for which it will not yield to a queue */
    uint32_t snubs;       /* yields in a row after which the queue overflowed again at once */
    bool is_snubbed;      /* the last yield is one of those */
};

void ceiling_init(struct ceiling *ceiling);
void ceiling_end_round(struct ceiling *ceiling, bool queued);
/* A queue has overflowed, and lost a cell that left after the last yield. */
bool ceiling_should_yield(struct ceiling *ceiling);
void ceiling_yield(struct ceiling *ceiling, uint32_t flight, uint32_t least, nanos now);
