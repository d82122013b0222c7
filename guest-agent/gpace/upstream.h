/* `gpace serve` in exchange mode: relays each request to an unmodified HTTP server, and streams the
 * response into the ring as it comes. */
#pragma once

#include "gpace/loop.h"
#include "gpace/port.h"
#include "gpace/target.h"
#include "tunnel/table.h"

enum {
    UPSTREAM_IDLE_MAX = 64,
};

struct upstream {
    struct loop *loop;
    struct port *port;
    struct target target;

    struct table by_id;
    TAILQ_HEAD(, relay) relays, stalled; /* the stalled ones wait for room in the ring */
    int idle[UPSTREAM_IDLE_MAX];         /* kept-alive connections, the newest last */
    size_t idle_count;
};

bool upstream_init(struct upstream *upstream, struct loop *loop, struct port *port,
                   const char *text, struct error *error);
void upstream_request(struct upstream *upstream, uint64_t id, const uint8_t *request, size_t size);
void upstream_cancel(struct upstream *upstream, uint64_t id);
void upstream_cancel_all(struct upstream *upstream);
/* The host may have made room in the ring. */
void upstream_resume(struct upstream *upstream);
