/* The way through a gateway, for a network that does not pass UDP. It keeps a carrier open for as
 * long as one is wanted, and tries each of the gateway's addresses in turn. */
#pragma once

#include "connect/carrier.h"
#include "connect/lookup.h"

enum {
    FALLBACK_URL_SIZE = ORIGIN_HOST_SIZE + sizeof "https://:65535",
};

struct fallback {
    struct origin gateway;
    char url[FALLBACK_URL_SIZE];
    struct backlog backlog;
    struct lookup *lookup;
    struct carrier *carrier; /* or NULL */
    unsigned choice;
    nanos retry_at;
    nanos opened; /* NEVER unless the carrier is open */
    unsigned failures;
    struct error trouble; /* why it has failed, or empty */
};

enum fallback_event {
    FALLBACK_UNCHANGED,
    FALLBACK_OPENED,
    FALLBACK_LOST,
};

/* It opens no connection yet. NULL if the process is out of descriptors. */
struct fallback *fallback_new(const struct origin *gateway, uint32_t cell_size);
/* It accepts NULL. */
void fallback_free(struct fallback *fallback);

/* How many cells may be in flight to it. */
uint32_t fallback_window(const struct fallback *fallback);
/* Takes the next step towards an open carrier, or towards none. While one is wanted and not open,
 * call it every few milliseconds. */
enum fallback_event fallback_tend(struct fallback *fallback, bool is_wanted, nanos now);
/* Closes an open carrier that brings no answers, so that another is made. */
void fallback_abandon(struct fallback *fallback);
/* A tunnel has been made, so earlier failures no longer count. */
void fallback_forgive(struct fallback *fallback);
