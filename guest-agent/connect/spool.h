/* Where a client keeps responses: in memory up to a limit, and past it in unnamed files in TMPDIR.
 * A slow reader then costs disk, and never holds a schedule back. */
#pragma once

#include "tunnel/base.h"

void *spool_resize(void *data, size_t size);
