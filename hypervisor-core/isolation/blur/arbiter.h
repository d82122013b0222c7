/* Decides how many bits are blurred: the largest request in force, under the cap. It reads no clock
 * and makes no system call.
 *
 * A guest is never told of more blurring than is in force. The board rises before a guest hears
 * that its request is in force, and falls only after it could hear that the request has ended. */
#pragma once

#include "ring/blur.h"

/* The host's own record of a slot. The guest can write the shared one at any time. */
struct claim {
    uint64_t request;
    struct blur_word answer;
    nanos until;
};

struct asker {
    LIST_ENTRY(asker) link;
    uint32_t number;
    struct blur_slot *slots;
    struct claim claims[BLUR_SLOTS];
    nanos allowance;  /* how much longer its requests may be in force */
    nanos unreported; /* what they have used since the last report */
    bool in_force;
};

struct arbiter {
    _Atomic uint8_t *board;
    uint8_t cap;
    uint8_t inherited; /* what a killed arbiter left on the board, until its guests are all back */
    nanos charged_until;
    LIST_HEAD(, asker) askers;
};

/* A request that an earlier arbiter ended stays ended. One that it had granted goes on. */
void arbiter_add(struct arbiter *arbiter, struct asker *asker, nanos allowance);
/* Withdraws its requests. The board follows at the next step. */
void arbiter_remove(struct asker *asker);
/* Takes the allowance as it stood at the last report, and returns what has been used since. */
nanos asker_report(struct asker *asker, nanos allowance);
/* Returns whether any guest has written a new request. */
bool arbiter_step(struct arbiter *arbiter, nanos now);
