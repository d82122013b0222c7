/* One line of JSON a second, for the host agent. Counters are totals, so a line may be lost. */
#pragma once

#include "tunnel/base.h"

/* Whether a line is due: `serving` has changed, or a second has passed. */
bool status_due(bool serving, nanos now);
/* Never waits for the reader. */
void status_print(const char *format, ...) __attribute__((format(printf, 1, 2)));

static inline const char *json_bool(bool value)
{
    return value ? "true" : "false";
}
