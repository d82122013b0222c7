/* The host's end of one request and its schedule, or of one constant-mode session. It knows the
 * tunnel that carries it, and nothing of the caller that owns both. */
#pragma once

#include "tunnel/stream.h"
#include "tunnel/table.h"
#include "tunnel/timers.h"
#include "tunnel/tunnel.h"

struct service;

enum stage {
    STAGE_RECEIVING,
    STAGE_WAITING, /* for capacity */
    STAGE_UNNAMED, /* for the deadline of a guest-named sid */
    STAGE_RUNNING,
};

struct exchange {
    struct entry entry; /* keyed by the ID that the guest knows it by */
    TAILQ_ENTRY(exchange) sibling, staged, handing;
    struct service *service;
    struct tunnel *tunnel;
    struct timer *timer; /* of that tunnel, among the service's timers */
    uint64_t client;     /* the same for all of one tunnel's, so the guest can tell clients apart */
    uint32_t number, request_cells;
    enum stage stage;
    nanos anchor;
    size_t reserved;
    struct inbound request;
    struct outbound response;

    /* Secret. */
    bool to_hand;            /* it is on the service's list for the guest */
    uint64_t handed;         /* how much the guest has; 0 if nothing */
    uint64_t named_sid;      /* 0 until the guest names one */
    uint64_t credited;       /* in a stream: the limit that the guest was last told; 0 if none */
    uint64_t credited_guest; /* and which guest that was */
};

TAILQ_HEAD(exchange_list, exchange);

/* NULL if the service has no room for another. `stamp` is its first cell's. */
struct exchange *exchange_open(struct service *service, struct tunnel *tunnel, struct timer *timer,
                               const struct welcome *terms, uint32_t number, nanos stamp);
enum intake exchange_accept(struct exchange *exchange, const struct arrival *arrival);
void exchange_close(struct exchange *exchange);

/* Starts the waiting exchanges that now fit, in their order. */
void exchanges_admit(struct service *service, nanos anchor);
/* When a guest must next have named a sid. Settling starts the schedules that are past that. */
nanos exchanges_naming_deadline(const struct service *service);
void exchanges_settle_names(struct service *service, nanos now);

/* The guest's side. */
struct exchange *service_exchange(const struct service *service, uint64_t id);
const uint8_t *exchange_request(const struct exchange *exchange, size_t *size);
void exchange_handed(struct exchange *exchange);
/* Where the next bytes of the response go. NULL if it has ended, or has now grown too large. */
uint8_t *exchange_append(struct exchange *exchange, size_t size);
void exchange_name_sid(struct exchange *exchange, uint64_t sid);
