/* Moves requests, responses and frames between a service and its guest's ring. The guest is
 * hostile: the work done for it is bounded by a public budget, and nothing waits for it. */
#pragma once

#include "hypace/crawl.h"
#include "ring/ring.h"
#include "tunnel/server.h"

struct guest {
    struct service *service;
    struct ring ring;       /* its header is NULL until one is attached */
    uint32_t boots;         /* the guest's own count, as last read */
    uint64_t generation;    /* rises with each new ring or guest */
    uint64_t read_position; /* how far the guest had read at `last_read` */
    nanos last_read;
    size_t debt; /* what was copied beyond the budget */
    bool reset_owed;

    bool answers_probes; /* this guest has answered one. Others can only be seen to read */
    uint64_t probe_end;  /* where the last probe ends in the queue to the guest */
    uint64_t progress;   /* of the guest, when it was last probed */
    nanos probed;        /* the first probe since it last made progress, or 0 */
    TAILQ_HEAD(crawl_list, crawl) crawls;
};

void guest_init(struct guest *guest, struct service *service);
/* With NULL, only lets go of the old ring. The caller maps and unmaps. */
void guest_attach(struct guest *guest, void *memory, size_t size);
bool guest_seen(const struct guest *guest);
/* Asks the guest for a sign of life. Returns how long earlier probes have gone without one. */
nanos guest_probe(struct guest *guest, nanos now);
void guest_crawl(struct guest *guest, struct crawl *crawl, nanos now);

/* Whether the ring needs polling. That follows from schedules, not from the guest's progress. */
bool guest_engaged(const struct guest *guest);
/* Copies about `budget` bytes each way. True if the guest has more. */
bool guest_exchange(struct guest *guest, size_t budget, nanos now);
