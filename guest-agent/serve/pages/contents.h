/* The parts of a bundle as they are gathered, and the choice of those that fit its room. */
#pragma once

#include "serve/pages/recipe.h"

struct item {
    const char *target;
    unsigned status;
    struct buffer head, packed; /* both empty until it has come, and once it has been dropped */
    size_t size;
    unsigned depth; /* how many frames and redirects lie between it and the page */
    bool is_frame;
};

struct contents {
    struct item *items; /* the chain first */
    size_t count, chain_count;
    struct texts targets;
    size_t packed_size, size; /* of all bodies */
};

/* The pointer lasts until the next item is added. */
struct item *contents_add(struct contents *contents, const char *target);
/* Takes over the two buffers. Drops the largest resources while the bodies alone exceed `room`. */
void contents_fill(struct contents *contents, size_t at, struct buffer *head, struct buffer *packed,
                   size_t size, size_t room);
void contents_free(struct contents *contents);

/* Of the targets, statuses and bodies, in whatever order. */
uint64_t contents_digest(const struct contents *contents);
/* Fills `to` with a bundle, with the origins that `recipe` allows unless that is NULL. It leaves
 * out the largest resources until it fits `room`, but never the chain. Fails if even the chain is
 * past a bundle's limits. */
bool contents_write(struct buffer *to, const struct contents *contents, const struct recipe *recipe,
                    uint64_t shell_digest, size_t room);
