/* An object's canonical name and its hashes. docs/reference/gpace.md gives the rules. */
#pragma once

#include "tunnel/wire.h"

/* Each rewrites the text in place, and returns its new size. */
size_t name_of_target(char *target, size_t size);
size_t name_of_path(char *path, size_t size);

/* `range` is the value of a Range header, and may be empty. */
void name_hashes(uint8_t hashes[REQUEST_PREFIX_SIZE], const char *name, size_t size,
                 const char *range, size_t range_size);
