/* A haul brings one response from the server, whole, and has it packed. */
#pragma once

#include "serve/pages/crew.h"
#include "serve/pages/packing.h"
#include "serve/upstream.h"

/* What all hauls share. */
struct workshop {
    struct upstream *upstream;
    struct crew crew;
    struct memo memo;
    size_t bytes;               /* of the responses that are not packed yet */
    TAILQ_HEAD(, haul) waiting; /* for those to be fewer */
};

enum haul_state {
    HAUL_GATHERING,
    HAUL_PACKING,
    HAUL_PACKED,
    HAUL_UNFIT, /* it is not one to bundle. The errand and what it has brought are untouched */
    HAUL_FAILED,
};

struct haul {
    /* The caller sets these, and the packing's purpose, room and allowed origins. */
    struct workshop *workshop;
    uint64_t client;
    struct listener listener;
    bool wants_text; /* or a redirect: anything else is unfit */
    bool scans;

    struct forward sequel; /* may hold the request */
    struct errand *errand;
    struct packing packing;
    enum haul_state state;
    enum verdict failure;
    enum media media;

    char *target;
    size_t size_max, bytes; /* the second counts towards the workshop's */
    bool inspected, encoded, waiting;
    TAILQ_ENTRY(haul) link;
    struct task task;
};

void workshop_init(struct workshop *workshop, struct upstream *upstream);
void workshop_close(struct workshop *workshop);
/* Lets waiting hauls go on, as far as there is memory for them. */
void workshop_tend(struct workshop *workshop);

/* The haul may have failed already when this returns. */
void haul_start(struct haul *haul, struct forward *request);
/* Takes NULL too. */
void haul_free(struct haul *haul);
