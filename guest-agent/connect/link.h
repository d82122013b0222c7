/* The client's core, joined to a clock and a socket. A batch is sealed one step of the grid ahead
 * and sent when a timer fires, so the time that opening and copying took does not show in it. */
#pragma once

#include "connect/config.h"
#include "io/udp.h"
#include "tunnel/client.h"

struct link_options {
    const char *config, *endpoint;
    uint32_t duration_s;
    bool gso;
};

struct link {
    struct client client;
    struct udp udp;
    struct batch batch; /* sealed and waiting, while it has trains */
    struct config config;
    bool gso;

    /* While knocks go unanswered, the name is resolved again each second. */
    struct address address;
    unsigned choice;
    nanos dialled;
    uint32_t sockets; /* opened so far; the descriptor is another when this changes */
    struct error trouble;

    /* Calls whose last acknowledgement has left, so that handing them over cannot delay it. */
    struct call_list ready;
};

bool link_open(struct link *link, const struct link_options *options, struct error *error);
void link_close(struct link *link);
/* Does what is due. Returns when to call it again, and whether a datagram should bring that on. */
nanos link_pump(struct link *link, bool *await_datagram);
/* For a program with nothing else to wait on. */
void link_wait(const struct link *link, nanos deadline, bool await_datagram);
struct call *link_take_ready(struct link *link);
/* Whether more knocks are pointless: the name does not resolve, or a cell does not fit the path. */
bool link_hopeless(const struct link *link);
/* Why the service cannot be reached, as far as this end can tell. */
void link_explain(const struct link *link, struct error *error);
