/* What becomes of the requests that open pages make: each is answered from the store, refused, or
 * let through. Tabs cannot be told apart, so one state serves them all.
 *
 * Its timers, neither of which sends anything when it runs out:
 *   loading  from a navigation until the browser is quiet, what no bundle holds is refused
 *   playing  after a manifest, a script may ask for anything, because it may be the player
 */
#pragma once

#include "reader/fetch.h"
#include "reader/pages/store.h"

#define PAGE_QUIET (2 * SECOND)
/* A page that polls is never quiet, and must not be refused for ever. */
#define PAGE_LOADING_MAX (30 * SECOND)

struct loading {
    struct store *store;
    const struct buffer *policy;

    nanos until, limit, playing_until;
    bool has_played;
    uint64_t writes; /* requests of scripts that may have changed what the server holds */
};

/* The browser has asked for another page. */
void loading_navigate(struct loading *loading, nanos now);
/* The browser has been given a page, or the shell that it waited for. */
void loading_start(struct loading *loading, nanos now);
/* A player has asked for a manifest. */
void loading_play(struct loading *loading, nanos now);

/* Whether a page is loading, and a bundle holds what `fetch` asks for. */
bool loading_foresees(struct loading *loading, const struct fetch *fetch, nanos now);
/* Answers or refuses a page's request. False if it is to be sent, with the view that it now has. */
bool loading_answer(struct loading *loading, struct fetch *fetch, bool lacks_shell, nanos now);
