/* An object's canonical name and its hashes. docs/reference/gpace.md gives the rules. */
#pragma once

#include "tunnel/buffer.h"
#include "tunnel/wire.h"

/* Each rewrites the text in place, and returns its new size. A target loses its query. */
size_t name_of_target(char *target, size_t size);
size_t name_of_path(char *path, size_t size);
size_t name_unescape(char *text, size_t size);
/* Appends the name of a target, with the pairs of its query that select a page. `keys` are joined
 * by commas, and may be empty. */
void name_write(struct buffer *name, const char *target, size_t size, const char *keys);

/* `range` is the value of a Range header, and may be empty. */
void name_hashes(uint8_t hashes[REQUEST_PREFIX_SIZE], const char *name, size_t size,
                 const char *range, size_t range_size);
/* Writes the one hash of a name that no file has: a zero byte, and then `word`. */
void name_hash_reserved(uint8_t hash[NAME_HASH_SIZE], const char *word);
