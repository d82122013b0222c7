/* One exchange of `gpace connect`, from before it leaves until its response has been read. */
#pragma once

#include "gpace/request.h"
#include "tunnel/client.h"

struct fetch {
    TAILQ_ENTRY(fetch) link;
    void *reader;           /* who waits for it, if anyone */
    struct request request; /* empty in a cover request */
    uint64_t sid;           /* the schedule to draw, or 0 for the name's own */
    nanos leaves;
    struct track *track;

    /* The caller fills these in. */
    struct call call;
    bool refused; /* the server answered with an error status */
};

TAILQ_HEAD(fetch_list, fetch);

void fetch_free(struct fetch *fetch);
/* Whether it was only cover: it had no request, or one whose name has another schedule. */
bool fetch_is_empty(const struct fetch *fetch);

struct fetch *fetches_take_first(struct fetch_list *list);
void fetches_free(struct fetch_list *list);
