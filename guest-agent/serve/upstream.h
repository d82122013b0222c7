/* `gpace serve` in exchange mode: relays each request to an unmodified HTTP server, and streams the
 * response into the ring as it comes. */
#pragma once

#include "serve/pool.h"
#include "serve/port.h"
#include "sockets/loop.h"
#include "sockets/target.h"
#include "tunnel/table.h"

struct upstream {
    struct loop *loop;
    struct port *port;
    struct target target;

    struct table by_id;
    TAILQ_HEAD(, relay) relays, stalled; /* the stalled ones wait for room in the ring */
    struct pool pool;
};

bool upstream_init(struct upstream *upstream, struct loop *loop, struct port *port,
                   const char *text, struct error *error);
void upstream_request(struct upstream *upstream, const struct event *request);
void upstream_cancel(struct upstream *upstream, uint64_t id);
void upstream_cancel_all(struct upstream *upstream);
/* The host may have made room in the ring. */
void upstream_resume(struct upstream *upstream);
