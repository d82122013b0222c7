/* The way by UDP to a config's endpoint. */
#pragma once

#include "connect/drain.h"
#include "connect/lookup.h"

struct direct_options {
    const char *endpoint;
    uint32_t cell_size;
    uint32_t socket_buffer; /* 0 for the largest that the system allows */
    bool gso;
};

struct direct {
    struct direct_options options;
    struct udp udp;      /* its descriptor is -1 while there is no socket */
    struct drain *drain; /* NULL while the socket's own buffer is large enough */

    struct address address;
    struct lookup *lookup;
    unsigned choice;
    nanos looked_up, dialled;
    unsigned moves;   /* to a new port, since the last answer */
    uint32_t sockets; /* opened so far; the descriptor is another when this changes */
    struct error trouble;
    int refusal; /* the errno with which the network has refused the last knocks, or 0 */
};

/* It must not move while it is open. If it gets no socket, `trouble` says why. */
void direct_open(struct direct *direct, const struct direct_options *options);
void direct_close(struct direct *direct);

/* The cells that may be in flight to it. */
uint32_t direct_window(const struct direct *direct);
/* It becomes readable when a datagram arrives. */
int direct_descriptor(const struct direct *direct);

void direct_send(struct direct *direct, const struct batch *batch);
/* As udp_peek and udp_drop. */
const struct datagram *direct_peek(struct direct *direct);
void direct_drop(struct direct *direct);
/* The errno of a refusal since the last call, or 0. It is also kept in `refusal`. */
int direct_take_refusal(struct direct *direct);

/* While the knocks that began at `began` go unanswered, this resolves the name again each second,
 * and tries other ports of its own. */
void direct_seek(struct direct *direct, nanos began, nanos now);
/* Ends that search, because there is a tunnel. */
void direct_settle(struct direct *direct);
