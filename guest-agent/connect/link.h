/* The tunnel's client, joined to the clock and a UDP socket. */
#pragma once

#include "connect/config.h"
#include "connect/drain.h"
#include "connect/lookup.h"
#include "tunnel/driver.h"

struct link_options {
    const char *config, *endpoint;
    uint32_t duration_s;
    uint32_t socket_buffer; /* 0 for the largest that the system allows */
    enum suite suite;
    bool gso;
};

struct link {
    struct driver driver;
    struct link_options options;
    struct config config;
    struct udp udp;
    struct drain *drain; /* NULL while the socket's own buffer is large enough */

    /* While knocks go unanswered, the name is resolved again each second. */
    struct address address;
    struct lookup *lookup;
    unsigned choice;
    nanos looked_up, dialled;
    unsigned moves;   /* to a new port, since the last answer */
    uint32_t sockets; /* opened so far; the descriptor is another when this changes */
    struct error trouble;
    int refusal; /* the errno with which the network has refused the last knocks, or 0 */
};

/* The link must not move while it is open. */
bool link_open(struct link *link, const struct link_options *options, struct error *error);
void link_close(struct link *link);
/* Does what is due. Returns when to call it again, and whether to call it sooner if a datagram
 * arrives. */
nanos link_pump(struct link *link, bool *await_datagram);
/* It becomes readable when a datagram arrives. */
int link_descriptor(const struct link *link);
/* For a program with nothing else to wait on. */
void link_wait(const struct link *link, nanos deadline, bool await_datagram);
/* Whether more knocks are pointless: the name does not resolve, or a cell does not fit the path. */
bool link_hopeless(const struct link *link);
/* Why the service cannot be reached, as far as this end can tell. */
void link_explain(const struct link *link, struct error *error);
