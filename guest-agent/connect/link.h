/* The tunnel's client, joined to the clock and a UDP socket. */
#pragma once

#include "connect/config.h"
#include "io/udp.h"
#include "tunnel/driver.h"

struct link_options {
    const char *config, *endpoint;
    uint32_t duration_s;
    bool gso;
};

struct link {
    struct driver driver;
    struct udp udp;
    struct config config;
    bool gso;

    /* While knocks go unanswered, the name is resolved again each second. */
    struct address address;
    unsigned choice;
    nanos dialled;
    uint32_t sockets; /* opened so far; the descriptor is another when this changes */
    struct error trouble;
};

bool link_open(struct link *link, const struct link_options *options, struct error *error);
void link_close(struct link *link);
/* Does what is due. Returns when to call it again, and whether to call it sooner if a datagram
 * arrives. */
nanos link_pump(struct link *link, bool *await_datagram);
/* For a program with nothing else to wait on. */
void link_wait(const struct link *link, nanos deadline, bool await_datagram);
/* Whether more knocks are pointless: the name does not resolve, or a cell does not fit the path. */
bool link_hopeless(const struct link *link);
/* Why the service cannot be reached, as far as this end can tell. */
void link_explain(const struct link *link, struct error *error);
