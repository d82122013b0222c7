/* Makes the response to one request: the server's own, streamed, or a bundle by the recipe. */
#pragma once

#include "serve/outlet.h"
#include "serve/pages/shells.h"

struct answer {
    struct forward request;
    bool is_http;
    struct outlet *outlet;
    struct listener listener;

    /* At most one of these is at work, except that a published page orders its shell's digest. */
    struct errand *errand;
    struct assembly *assembly;
    struct shell_order order;

    struct shells *shells;
    struct recipe recipe;
};

/* Reads the request, and does no more. */
struct answer *answer_new(const struct upstream *upstream, const struct event *event);
/* Fills in the outlet, at once or bit by bit. */
void answer_start(struct answer *answer, struct shells *shells, const struct event *event,
                  struct outlet *outlet, struct listener listener);
/* Only a response that is being streamed can be paused. */
void answer_pause(struct answer *answer, bool paused);
/* The length that the server has stated for a streamed response, or 0. */
uint64_t answer_stated_length(const struct answer *answer);
/* Takes NULL too. */
void answer_free(struct answer *answer);
