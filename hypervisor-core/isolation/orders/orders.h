/* How the host agent directs hyblur and hyturn. Their standard input is a SOCK_SEQPACKET socket, on
 * which each order gets one reply, and which closes when the agent ends.
 * services/evenwire_host/defences/enforcer.py is the other end. */
#pragma once

#include "io/text.h"

struct order {
    uint32_t verb;
    uint32_t guest; /* the agent's number for it */
    uint64_t values[2];
};

/* Returns the reply's value, or false with the cause. `fd` is -1 unless the order came with one,
 * and is closed afterwards. */
typedef bool (*obey)(void *context, const struct order *order, int fd, uint64_t *value,
                     struct error *error);

/* Waits until `deadline`, or for one order, which it passes to `handler`. Returns false if the
 * agent has gone, or `stop_fd` is readable. */
bool orders_await(nanos deadline, int stop_fd, obey handler, void *context);
