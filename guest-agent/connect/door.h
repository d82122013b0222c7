/* The names under which `gpace connect` answers. Any web page can make a name of its own resolve
 * to this machine, and would then read the service with the reader's key. */
#pragma once

#include "http/origin.h"
#include "tunnel/wire.h"

struct door {
    char label[LABEL_MAX + 1]; /* the service's, for LABEL.localhost; it may be empty */
    struct origin given;       /* what it was told to listen on */
    struct origin bound;       /* the address that this became */
};

void door_init(struct door *door, const char *label, const char *given, const char *bound);
/* The port plays no part, since a forwarded port has another number. */
bool door_admits(const struct door *door, const char *host);
/* Whether LABEL.localhost leads here. */
bool door_has_name(const struct door *door);
