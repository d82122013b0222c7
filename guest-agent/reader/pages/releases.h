/* Keeps the releases of a published site apart, so that a page gets only its own release's shell
 * and resources. A bundle's digest has two halves: the lower is of the shell's contents, and the
 * upper names the release. That is 0 for a site that has no releases, whose bundles all go
 * together. */
#pragma once

#include "reader/pages/store.h"

static inline uint32_t shell_of(uint64_t digest)
{
    return (uint32_t)digest;
}

static inline uint32_t release_of(uint64_t digest)
{
    return (uint32_t)(digest >> 32);
}

/* As store_find, among the bundles that go with the page which made the request. `may_leave` says
 * whether the request is sent if nothing is found. */
struct item *releases_find(struct store *store, const struct request *request, bool by_name,
                           bool may_leave);
