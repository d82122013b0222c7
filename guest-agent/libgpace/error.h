#pragma once

#include "io/text.h"

/* What gpace_error returns on this thread. */
struct error *last_error(void);
