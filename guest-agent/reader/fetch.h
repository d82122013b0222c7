/* One exchange of a reader, from before it leaves until its response has been read. */
#pragma once

#include "reader/token.h"
#include "reader/video/layout.h"
#include "tunnel/client.h"

/* How far a response has come that takes several fetches. video/stitch.h does the joining. */
struct stitch {
    struct request asked;
    struct layout *layout;
    uint64_t at;      /* the first byte that has not been fetched */
    uint64_t size;    /* of the file, once the head has been written */
    bool is_document; /* the corpus lists the file whole, so one schedule holds all the rest */
    bool is_mistaken; /* the file or its server is not as the manifest says */
    bool wants_trailer;
    struct buffer unsent, trailer; /* the trailer is what follows the last segment */
};

struct fetch {
    TAILQ_ENTRY(fetch) link;
    void *asker;            /* the conversation that waits for it, if any */
    bool abandoned;         /* the asker has stopped waiting */
    bool is_foreign;        /* the asker is a page of another site */
    struct request request; /* empty in a cover request */
    uint64_t sid;           /* the schedule to draw, or 0 for the name's own */
    nanos leaves;
    struct track *track;
    bool was_lost; /* with a tunnel, and it has been sent again */

    /* Whoever makes the call fills these in. */
    struct call call;
    struct token token;
    bool refused; /* the server answered with an error status */

    /* `call.body` may point into one of these, in place of the call's own response. */
    struct buffer composed;
    struct fetch *lender;
    size_t borrowers;

    struct buffer head;  /* if it is not empty, `call.body` is only what follows it */
    bool verbatim;       /* `call.body` is no whole response, and the conversation ends after it */
    struct stitch *rest; /* more of the asker's response follows this piece */
};

TAILQ_HEAD(fetch_list, fetch);

/* Takes over `request`, which is open-ended. */
struct stitch *stitch_new(const struct request *request, struct layout *layout);
void stitch_free(struct stitch *stitch);

/* A lender stays in memory until its borrowers have been freed too. */
void fetch_free(struct fetch *fetch);
/* Whether it was only cover: it had no request, or one whose name has another schedule. */
bool fetch_is_empty(const struct fetch *fetch);
/* Parses as much of its response as a head can take. */
void fetch_read_head(const struct fetch *fetch, struct http *response, bool answers_head);

/* Three ways to answer a fetch with something other than its own call's response. */
void fetch_borrow(struct fetch *fetch, struct fetch *lender);
/* Takes over `response`. */
void fetch_answer_with(struct fetch *fetch, const struct buffer *response);
/* The asker gets nothing more, and its conversation ends. */
void fetch_cut_off(struct fetch *fetch);

struct fetch *fetches_take_first(struct fetch_list *list);
void fetches_free(struct fetch_list *list);
