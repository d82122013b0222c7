/* The host's end of one request and its schedule, or of one constant-mode session. It knows the
 * tunnel that carries it, and nothing of the caller that owns both. */
#pragma once

#include "tunnel/admission.h"
#include "tunnel/choice.h"
#include "tunnel/stream.h"
#include "tunnel/table.h"
#include "tunnel/timers.h"
#include "tunnel/tunnel.h"

struct service;

enum stage {
    STAGE_RECEIVING,
    STAGE_WAITING, /* for capacity, or for its turn */
    STAGE_UNNAMED, /* for the deadline of a guest-named sid */
    STAGE_RUNNING,
};

/* What the guest needs to build a bundle. */
struct recipe_parts {
    uint64_t room; /* for the response, in bytes */
    struct slice of_site, of_name;
};

/* What the guest is told when an exchange is over. */
struct ending {
    uint64_t id;
    enum verdict verdict;
};

/* The parts of a caller that its exchanges need. */
struct carrier {
    struct tunnel *tunnel;
    struct timer *timer; /* among its holder's callers */
    struct holder *holder;
    struct quota *quota; /* NULL unless it is a public reader's */
};

struct exchange {
    struct entry entry; /* keyed by the ID that the guest knows it by */
    TAILQ_ENTRY(exchange) sibling, naming, handing, padding;
    struct reservation reservation; /* on the service's memory, for the response */
    struct service *service;
    struct tunnel *tunnel;
    struct timer *timer; /* of that tunnel, among its holder's callers */
    uint64_t client;     /* the same for all of one tunnel's, so the guest can tell clients apart */
    uint32_t number, request_cells;
    enum stage stage;
    nanos anchor;
    nanos overdue_at;  /* see progress.h; NEVER for a key holder's, and for one that waits */
    struct timer turn; /* among the service's turns, from admission to its first slot */
    struct inbound request;
    struct outbound response;

    /* Secret. */
    struct choice choice; /* only its schedule is public, and it lasts as long as the database */
    uint64_t edition;     /* of that database */
    uint64_t release;     /* that went with it */
    struct lease *lease;  /* on the recipe's database; NULL if it has none, or has been handed */
    struct recipe_parts recipe;
    bool to_hand;            /* it is on the service's list for the guest */
    bool to_pad;             /* it is on the service's list of those to pad */
    uint64_t handed;         /* how much the guest has; 0 if nothing */
    uint64_t named_sid;      /* 0 until the guest names one */
    uint64_t credited;       /* in a stream: the limit that the guest was last told; 0 if none */
    uint64_t credited_guest; /* and which guest that was */
};

TAILQ_HEAD(exchange_list, exchange);

/* For the first of its cells to arrive. NULL if the service has no room for another. */
struct exchange *exchange_open(struct service *service, const struct carrier *carrier,
                               const struct welcome *terms, const struct arrival *arrival);
enum intake exchange_accept(struct exchange *exchange, const struct arrival *arrival);
void exchange_close(struct exchange *exchange);

/* Starts the waiting exchanges that now fit, in the order of admission. */
void exchanges_admit(struct service *service, nanos anchor);
/* When the next turn ends, if an exchange is waiting. */
nanos exchanges_turn_deadline(const struct service *service);
/* When a guest must next have named a sid. Settling starts the schedules that are past that. */
nanos exchanges_naming_deadline(const struct service *service);
void exchanges_settle_names(struct service *service, nanos now);

/* Fails those whose guest has yet to read a recipe from before the last swap. */
void exchanges_drop_old_recipes(struct service *service);

/* The guest's side. */
struct exchange *service_exchange(const struct service *service, uint64_t id);
const uint8_t *exchange_request(const struct exchange *exchange, size_t *size);
void service_note_ending(struct service *service, uint64_t id, enum verdict verdict);
void exchange_handed(struct exchange *exchange);
/* Where the next bytes of the response go. NULL if it has ended, or has now grown too large. */
uint8_t *exchange_append(struct exchange *exchange, size_t size);
/* The first end counts. */
void exchange_end(struct exchange *exchange, enum verdict verdict);
/* Fills ended responses to their capacity, with up to `budget` bytes, so that a small one costs the
 * writing and the page faults of a large one. Returns whether any are left. */
bool exchanges_pad(struct service *service, size_t budget);
void exchange_name_sid(struct exchange *exchange, uint64_t sid);
