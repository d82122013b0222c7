/* The names by which one site goes, for one request: the reader's, the public ones and the
 * server's own. */
#pragma once

#include "http/origin.h"
#include "tunnel/wire.h"

enum {
    SERVER_NAMES = 3,
};

struct site {
    /* The upstream as it was given, then its address and its machine's name, all with its port. */
    struct origin server[SERVER_NAMES];
    struct origin origins[ORIGINS_MAX];
    size_t origin_count;

    uint64_t release; /* of a published site, which the server must answer from; otherwise 0 */

    struct origin asked; /* by the reader */
    struct origin shown; /* to the server */
    uint32_t tried;      /* a bit for each public origin that has been shown */
};

/* `origins` has commas between them. */
void site_add_origins(struct site *site, const char *origins);
/* Sets `asked` and `shown`. A reader can choose only among the service's own names, and addresses
 * if it has no origins. */
void site_enter(struct site *site, const struct origin *asked, const char *label);
/* Shows the public origin that `wanted` stands for, unless the server has seen it already. */
bool site_move(struct site *site, const struct origin *wanted);
bool site_owns(const struct site *site, const struct origin *origin);
