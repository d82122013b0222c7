/* The shell and the bundles of recent pages, still packed, and how to find a target in them.
 * Nothing tells a client that a page has been closed, so bundles go only when room is needed. */
#pragma once

#include "http/bundle.h"
#include "reader/request.h"
#include "tunnel/table.h"

/* Past this, the bundle that was used longest ago loses its parts. Its targets are remembered, so
 * that what its page still asks for is refused and not sent. */
#define STORE_BYTES_MAX (128 * MIB)

enum {
    /* Past either of these, the bundle that was used longest ago is forgotten. */
    STORE_BUNDLES_MAX = 1024,
    STORE_TARGETS_MAX = 1 << 18,
};

/* A resource of a bundle. */
struct item {
    struct entry exact, named;
    struct kept *kept;
    const struct bundle_part *part; /* NULL if it was dropped. Not valid once `kept` has expired */
    bool given;
    uint64_t writes; /* how many the page's scripts had made when it was last given */
};

/* The request that a browser will make next, because it has been given a redirect of the chain. */
struct sequel {
    size_t part;
    enum role role;
    bool is_get;
    nanos until;
};

struct kept {
    TAILQ_ENTRY(kept) link;
    struct bundle bundle;
    uint8_t *bytes;     /* NULL once it has expired */
    size_t packed_size; /* of `bytes` */
    size_t size;        /* with its unpacked index */

    /* These three outlast `bundle`, which is freed when it expires. */
    uint64_t digest;
    uint64_t name; /* of its page, as store_name gives it */
    bool is_shell;

    uint64_t used;
    struct sequel sequel;
    bool is_restored; /* an earlier reader may have given any of its items */

    struct item *items;
    size_t item_count;
    struct table exact, named;
};

struct store {
    const char *keys;
    TAILQ_HEAD(kept_list, kept) bundles; /* newest first */
    struct kept *shell;                  /* it never expires */
    size_t bytes, count, targets;
    uint64_t uses;
};

typedef bool kept_filter_fn(const struct kept *kept, const void *context);

/* `keys` are the site's query keys. They are not copied, and may change. */
void store_init(struct store *store, const char *keys);
void store_free(struct store *store);
/* Keeps a copy, whatever its size, and may expire others. NULL if the bytes are no bundle. */
struct kept *store_add(struct store *store, const uint8_t *data, size_t size);
/* A hash of a target's or a URL's name. */
uint64_t store_name(const struct store *store, const char *target, size_t size);
/* Of the items that match in the bundles that pass `filter`, the newest that has not expired, or
 * else any. An exact match beats one by name. A page and its redirects are no items. */
struct item *store_find(struct store *store, const struct request *request, bool by_name,
                        kept_filter_fn *filter, const void *context);
/* The oldest bundle whose sequel this request is. */
struct kept *store_find_sequel(const struct store *store, const struct request *request, nanos now);
