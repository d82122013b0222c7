/* `gpace serve`: relays between a ring and a server in the guest. It holds no key and no map. */
#pragma once

#include "io/text.h"

/* Runs until it is told to stop. `ring` and `releases` may be NULL. */
bool serve_run(const char *ring, const char *upstream, const char *releases, struct error *error);
