/* One client's tunnel to a service, with the exchanges that it has open. */
#pragma once

#include "tunnel/progress.h"
#include "tunnel/server.h"

struct caller {
    struct entry entry; /* keyed by the tunnel's index */
    struct timer timer;
    TAILQ_ENTRY(caller) link;
    struct service *service;
    struct client_key key;
    struct holder *holder; /* of that key, or of its tag; NULL until a service holds the caller */
    struct welcome terms;
    bool live; /* it has sent an authentic cell */
    struct tunnel tunnel;
    struct exchange_list exchanges;
    uint32_t exchange_count;
    uint64_t first_id;     /* of its first exchange */
    struct ranges opened;  /* exchange numbers, so that a late copy opens nothing twice */
    uint64_t hint;         /* of the knock that came by its present path */
    struct origin knocked; /* its last knock, from where it may be about to speak */

    bool is_public;
    struct quota quota;
    struct progress progress;
};

/* Puts it in its service, as a tunnel that has yet to speak. False if its holder has its share of
 * tunnels already. */
bool caller_join(struct caller *caller);
/* False if the datagram is not this tunnel's. */
bool caller_receive(struct caller *caller, const struct header *header,
                    const struct datagram *datagram, nanos now);
/* Adds one train, or ends the caller if its time has run out. */
void caller_fill(struct caller *caller, struct batch *batch);
void caller_reschedule(struct caller *caller);
/* Closes its exchanges, takes it out of its service, and frees it. */
void caller_end(struct caller *caller);
/* For one that no service holds yet. It accepts NULL. */
void caller_free(struct caller *caller);
