/* Resolves an endpoint on a thread of its own, because a resolver may take many seconds. */
#pragma once

#include "io/address.h"

struct lookup;

/* `choice` picks among the name's addresses, as in address_resolve. */
struct lookup *lookup_start(const char *endpoint, unsigned choice);
bool lookup_is_done(const struct lookup *lookup);
/* For one that is done. */
bool lookup_result(const struct lookup *lookup, struct address *address, struct error *error);
/* Sets `*lookup` to NULL. It need not be done, and may be NULL already. */
void lookup_drop(struct lookup **lookup);
