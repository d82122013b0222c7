/* The tunnel's client, joined to the clock and the network.
 *
 * Every series of knocks tries UDP. If the config names a gateway and UDP fails, the knocks also go
 * through that. The way that brings the answer then carries the tunnel. */
#pragma once

#include "connect/config.h"
#include "connect/direct.h"
#include "connect/fallback.h"
#include "tunnel/driver.h"

enum way {
    WAY_UDP,
    WAY_GATEWAY,
    WAY_COUNT,
};

struct link_options {
    const char *config, *endpoint;
    uint32_t duration_s;
    uint32_t socket_buffer; /* 0 for the largest that the system allows */
    enum suite suite;
    bool gso;
};

struct link {
    struct driver driver;
    struct config config;
    struct direct direct;
    struct fallback *fallback; /* NULL without a gateway */
    enum way way;              /* of the tunnel, or of the last one */
    uint32_t fell_back;        /* the last series of knocks that tried the gateway */
};

/* The link must not move while it is open. */
bool link_open(struct link *link, const struct link_options *options, struct error *error);
void link_close(struct link *link);
/* Does what is due. Returns when to call it again, and whether to call it sooner if a datagram
 * arrives. */
nanos link_pump(struct link *link, bool *await_datagram);
/* It becomes readable when a datagram arrives by this way, and is -1 if there is no such way. */
int link_descriptor(const struct link *link, enum way way);
/* For a program with nothing else to wait on. */
void link_wait(const struct link *link, nanos deadline, bool await_datagram);
/* Whether more knocks are pointless: the name does not resolve or a cell does not fit the path, and
 * no gateway can be reached either. */
bool link_hopeless(const struct link *link);
/* Why the service cannot be reached, as far as this end can tell. */
void link_explain(const struct link *link, struct error *error);
