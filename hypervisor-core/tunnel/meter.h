/* A service's counters: bytes for the bill, and the ledger of events that could have leaked. */
#pragma once

#include "tunnel/base.h"
#include "tunnel/ledger.h"

/* One direction. Every byte on the wire is in exactly one of these. */
struct traffic {
    uint64_t payload;  /* first copies of real bytes */
    uint64_t padding;  /* the rest of the room in those cells, and in dummies */
    uint64_t resent;   /* whole cells, after their first copy */
    uint64_t protocol; /* headers, tags, acknowledgements, pings and handshakes */
};

struct meter {
    struct traffic out, in;
#define FIELD(name) uint64_t name;
    LEDGER(FIELD)
#undef FIELD
};

static inline uint64_t traffic_wire(const struct traffic *traffic)
{
    return traffic->payload + traffic->padding + traffic->resent + traffic->protocol;
}
