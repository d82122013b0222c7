/* A published site's files, packed ahead, so that no request waits for a parser or for Brotli.
 * docs/reference/bundles.md gives the format. */
#pragma once

#include "serve/pages/memo.h"

enum {
    AHEAD_HEADER_SIZE = 28,
};

/* One file, in the form that was asked for. */
struct ahead {
    bool found;
    int fd;
    size_t size, packed_at, packed_size, references_size;
};

/* `edited` is the body as a bundle has it, and `verbatim` as the file has it, or NULL if they are
 * the same. */
void ahead_write(struct buffer *to, const struct packed *edited, const struct packed *verbatim);

/* Takes over `fd`. Finds nothing unless the file is whole, and was made from one of `size` bytes.
 */
struct ahead ahead_adopt(int fd, uint64_t size, bool verbatim);
/* Looks in `releases`, the folder that holds them all, by the target's canonical name. */
struct ahead ahead_find(const char *releases, uint64_t release, const char *target, uint64_t size,
                        bool verbatim);
/* Finds the release's own file, as a body that is stored as it is. */
struct ahead ahead_find_unpacked(const char *releases, uint64_t release, const char *target,
                                 uint64_t size);
/* Any thread may call it. After a failure, `packed` must still be freed. */
bool ahead_read(const struct ahead *ahead, struct packed *packed, bool wants_references);
void ahead_close(struct ahead *ahead);
