/* The shell, kept ready for every reader. It is fetched with nothing that any reader has sent. A
 * guest holds one for each recipe in recent use, because a deploy tries a new set beside the old.
 * Each release of a published site has its own, which never goes stale. */
#pragma once

#include "serve/pages/assembly.h"

struct shells {
    struct workshop *workshop;
    uint64_t client; /* under which its connections are pooled */
    LIST_HEAD(, cached_shell) list;
};

/* A request for the shell. */
struct shell_order {
    const struct recipe *recipe;
    struct buffer *to; /* NULL if only the digest is wanted */
    struct listener listener;

    bool ended, waiting;
    enum verdict failure;
    uint64_t digest;
    LIST_ENTRY(shell_order) link;
};

void shells_init(struct shells *shells, struct workshop *workshop);
void shells_close(struct shells *shells);

/* Starts to fetch the shell of this recipe, unless it is fresh. */
void shells_refresh(struct shells *shells, const struct recipe *recipe);
/* 0 while the shell is not known. */
uint64_t shells_digest(const struct shells *shells, const struct recipe *recipe);
/* Follows shells_refresh. The order may have ended already when this returns. */
void shells_order(struct shells *shells, struct shell_order *order);
void shell_order_cancel(struct shell_order *order);
