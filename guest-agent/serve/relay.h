/* `gpace serve` in exchange mode. A relay joins an answer to the exchange that asked for it, and
 * keeps it if it came too late, so that the reader's retry does not reach the server again. */
#pragma once

#include "serve/answer.h"
#include "serve/late.h"

struct relays {
    LIST_HEAD(, relay) all;
    struct table by_id;
    struct outlets outlets;
    struct late late;
    struct workshop workshop;
    struct shells shells;
};

void relays_init(struct relays *relays, struct upstream *upstream, struct port *port);
void relays_close(struct relays *relays);

void relays_request(struct relays *relays, const struct event *request);
void relays_cancel(struct relays *relays, const struct event *cancel);
void relays_cancel_all(struct relays *relays);
/* Call it before each wait. Returns the time at which it must be called again. */
nanos relays_tend(struct relays *relays);
