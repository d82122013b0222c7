/* Turns one whole response into a part of a bundle. It may run on any thread. */
#pragma once

#include "serve/pages/ahead.h"
#include "serve/pages/media.h"
#include "serve/site.h"

/* The most that the guest takes of one response, as sent or inflated. */
#define PACKING_SIZE_MAX (32 * MIB)

enum purpose {
    PURPOSE_FILE,  /* it stays as the server sent it */
    PURPOSE_CHAIN, /* a page, or a redirect on the way to one */
    PURPOSE_RESOURCE,
    PURPOSE_SHELL, /* a resource that every reader gets */
};

struct packing {
    struct buffer message;
    enum purpose purpose;
    struct site site;
    struct buffer allowed; /* foreign origins, each after a space */
    const char *scanned;   /* the response's target, if its references are wanted */
    size_t room;           /* of the whole bundle */
    struct ahead ahead;    /* if found, it stands for the body, which need not have come */

    struct buffer head;
    struct packed packed;
    bool failed; /* what was packed ahead could not be read */
};

/* Whether a browser would go on to the response's Location. */
bool is_redirect(const struct http *response, const uint8_t *message);
/* Uses up the message, and sets the head and the packed body. */
void packing_run(struct packing *packing, struct memo *memo);
/* Uses up a body, and appends what ahead.h reads. It needs no message. */
void packing_run_ahead(struct packing *packing, struct buffer *body, enum media media,
                       struct buffer *to);
void packing_free(struct packing *packing);
