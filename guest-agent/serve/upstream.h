/* The unmodified HTTP server behind the guest, and errands: one request to it, and its response. */
#pragma once

#include "serve/forward.h"
#include "serve/pool.h"
#include "sockets/loop.h"
#include "sockets/target.h"

struct upstream {
    struct loop *loop;
    struct target target;
    struct pool pool;
    const char *releases; /* the folder that it serves a published site from, or NULL */
};

/* Whom to tell that something has changed. It is called only from the event loop, never from the
 * function that was given it, and it may free whatever called it. */
struct listener {
    void (*changed)(void *owner);
    void *owner;
};

struct errand {
    /* The owner may change `to` and `listener` at any time. */
    struct upstream *upstream;
    uint64_t client; /* only its own earlier connections are reused, and with 0 none is */
    struct forward *forward;
    struct buffer *to; /* gets the head, made fit for the reader, and the body as it comes */
    struct listener listener;

    bool has_head, ended;
    enum verdict failure; /* why it ended, if the response is not whole */
    uint64_t sid;         /* that the server named, or 0 */
    struct http response;

    struct watch watch;
    struct attempt attempt;
    struct buffer request, head;
    size_t written;
    bool may_repeat; /* on a kept-alive connection that has not answered yet */
};

bool upstream_init(struct upstream *upstream, struct loop *loop, const char *text,
                   struct error *error);
/* Closes the idle connections. */
void upstream_hang_up(struct upstream *upstream);
/* Gives a site the server's own names, and the service's public origins. */
void upstream_name_site(const struct upstream *upstream, struct site *site, const char *origins);

/* The errand may have ended already when this returns. */
struct errand *errand_start(struct upstream *upstream, uint64_t client, struct forward *forward,
                            struct buffer *to, struct listener listener);
/* Stops or resumes the reading of the body. */
void errand_pause(struct errand *errand, bool paused);
/* Ends it without the rest of the body. */
void errand_abandon(struct errand *errand);
/* Takes NULL too. */
void errand_free(struct errand *errand);
