/* A response on its way into the ring. When the ring is full, responses take turns. */
#pragma once

#include "serve/port.h"
#include "tunnel/wire.h"

struct outlet {
    /* Whoever makes the response sets these. */
    struct buffer response;
    uint64_t sid; /* to name before it, or 0 */
    bool complete;
    enum verdict failure; /* is sent in place of the rest */

    uint64_t id; /* of the exchange */
    size_t sent; /* bytes of `response` */
    bool begun, closed, stalled;
    TAILQ_ENTRY(outlet) link;
};

struct outlets {
    struct port *port;
    TAILQ_HEAD(, outlet) stalled;
};

void outlets_init(struct outlets *outlets, struct port *port);
/* The first stalled outlet, if the ring has room for it now. The caller flushes it. */
struct outlet *outlets_next(struct outlets *outlets);

/* Sends what fits. Afterwards the outlet is `closed`, is `stalled`, or waits for more bytes. */
void outlet_flush(struct outlets *outlets, struct outlet *outlet);
/* Sends no more to this exchange. The response can then be sent to another, from its start. */
void outlet_rewind(struct outlets *outlets, struct outlet *outlet);
