/* Gathers what one bundle holds, as a browser would: the chain of redirects to the page, and then
 * the page's resources. */
#pragma once

#include "serve/pages/contents.h"
#include "serve/pages/haul.h"
#include "serve/pages/sequel.h"

enum {
    /* Requests that one assembly has at the server at a time. */
    LANES = 4,
};

enum assembly_state {
    ASSEMBLY_CHAIN,
    ASSEMBLY_RESOURCES,
    ASSEMBLY_ENDED,
    ASSEMBLY_PLAIN, /* the first response is not one to bundle */
};

struct assembly {
    struct workshop *workshop;
    uint64_t client;
    struct forward *request;
    struct recipe *recipe;
    struct listener listener; /* is told once, of the end */

    enum assembly_state state;
    struct contents contents;
    enum verdict failure; /* the chain could not be had */
    bool is_flawed;       /* a resource could not be had, or drew a server error */
    uint64_t sid;

    struct jar jar;
    enum sequel_kind next_step;
    size_t next; /* the first item that has not been asked for */
    struct lane {
        struct haul *haul;
        size_t item;
    } lanes[LANES];
};

/* The request's view says what to gather. For the shell, the request is only a model, and the
 * recipe's loads are the targets. Both must outlast the assembly, which may have ended already when
 * this returns. */
struct assembly *assembly_start(struct workshop *workshop, uint64_t client, struct forward *request,
                                struct recipe *recipe, struct listener listener);
/* Hands over the errand of a plain response, which goes on into `to`. */
struct errand *assembly_release(struct assembly *assembly, struct buffer *to);
/* Takes NULL too. */
void assembly_free(struct assembly *assembly);
