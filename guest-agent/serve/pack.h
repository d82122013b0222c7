/* `gpace pack`: packs a published site's files ahead. docs/reference/gpace.md describes it. */
#pragma once

#include "io/text.h"

/* Both lists have commas between their origins. */
bool pack_run(const char *origins, const char *allowed, struct error *error);
