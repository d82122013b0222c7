/* StopWatch's two medians, as a state machine with no I/O and no clock.
 *
 * Replicas run in numbered steps; step 0 is the boot. For each input, each proposes the step that
 * it has come to plus OFFSET, and all deliver it at the median. A step's output is released once a
 * majority has produced the same. No replica may begin the step at the horizon, which is the least
 * that a future median can be. That holds back one that leads, and waits for none that trails. */
#pragma once

#include "isolation/gate/parcel.h"
#include "tunnel/crypto.h"
#include "tunnel/fifo.h"

enum {
    MEMBERS_MAX = 5,
    OFFSET = 4,       /* steps */
    LAG_MAX = 30000,  /* steps behind the majority, after which a replica is given up */
    BALLOTS_MAX = 64, /* inputs that await their median */
};

#define STEP MILLISECOND
/* After this, a replica is taken to propose from the last step that it reported. */
#define PROPOSAL_PATIENCE (15 * MILLISECOND)

enum fate {
    FATE_LIVE,
    FATE_DIED,
    FATE_DIVERGED,
    FATE_LAGGED,
};

/* What a step did besides its output. Replicas must agree on this too. */
struct result {
    int64_t time, instructions;
    uint64_t taken;
};

struct member {
    enum fate fate;
    uint64_t position;    /* results that it has sent */
    uint64_t proposed;    /* inputs that it has answered */
    struct fifo outcomes; /* of the steps that have no majority yet */
};

struct quorum {
    unsigned size;
    struct member members[MEMBERS_MAX];
    uint64_t agreed;     /* steps that have a majority */
    struct fifo digests; /* of the last of those, for replicas that trail */
    uint64_t decided;    /* inputs that have their median */
    struct fifo ballots; /* the others */
    uint64_t last_delivery;
};

void quorum_init(struct quorum *quorum, unsigned size);
void quorum_free(struct quorum *quorum);
void quorum_lose(struct quorum *quorum, unsigned member, enum fate fate);
unsigned quorum_living(const struct quorum *quorum);
/* Whether a majority lives. */
bool quorum_holds(const struct quorum *quorum);
uint64_t quorum_horizon(const struct quorum *quorum);

/* An input has been copied to every replica. */
void quorum_open_ballot(struct quorum *quorum, nanos now);
void quorum_propose(struct quorum *quorum, unsigned member, uint64_t step);
/* Gives the median of the oldest input, once that is known. */
bool quorum_decide(struct quorum *quorum, nanos now, uint64_t *step);

/* `body` is a struct result, and then a parcel. */
void quorum_take_result(struct quorum *quorum, unsigned member, struct span body);
/* Gives the body of the next step on which a majority agrees. The caller frees it. */
bool quorum_release(struct quorum *quorum, struct buffer *body);
