/* The host's end of every tunnel on one thread:
 *
 *   server    shares each batch among its services            server.c
 *   service   a tenant's endpoint; answers handshakes          service.c
 *   caller    one client's tunnel to a service                 caller.c
 *   exchange  a request and its schedule, or a session         exchange.c
 *
 * At each epoch boundary, in order: server_receive for every datagram that has taken effect, the
 * guest's calls, then server_fill. The guest's calls never change a deadline. */
#pragma once

#include "tunnel/keyring.h"
#include "tunnel/schedule_db.h"
#include "tunnel/settings.h"
#include "tunnel/stream.h"
#include "tunnel/table.h"
#include "tunnel/timers.h"
#include "tunnel/tunnel.h"

enum stage {
    STAGE_RECEIVING,
    STAGE_WAITING, /* for capacity */
    STAGE_UNNAMED, /* for the deadline of a guest-named sid */
    STAGE_RUNNING,
};

struct exchange {
    struct entry entry; /* keyed by the ID that the guest knows it by */
    TAILQ_ENTRY(exchange) sibling, staged, handing;
    struct caller *caller;
    uint32_t number;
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

struct caller {
    struct entry entry; /* keyed by the tunnel's index */
    struct timer timer;
    TAILQ_ENTRY(caller) link;
    struct service *service;
    struct client_key key;
    struct welcome terms;
    bool live; /* it has sent an authentic cell */
    struct tunnel tunnel;
    struct exchange_list exchanges;
    uint32_t exchange_count;
    uint64_t first_id;    /* of its first exchange. By this the guest tells clients apart */
    struct ranges opened; /* exchange numbers, so that a late copy opens nothing twice */
};

TAILQ_HEAD(caller_list, caller);

struct service {
    TAILQ_ENTRY(service) link;
    struct server *server;
    struct settings settings;
    struct schedule_db db;
    struct meter meter;
    nanos born;

    struct caller_list pending, live;
    size_t pending_count, live_count;
    struct timers timers; /* of callers */
    struct fifo greetings;
    nanos share_clock; /* when its next reserved cell is earned */
    bool in_batch;

    struct table exchanges;
    uint64_t next_id;
    size_t reserved;
    struct exchange_list waiting, unnamed;

    bool has_guest;
    struct exchange_list to_hand; /* requests that the guest lacks, and streams with news */
    struct fifo cancelled;        /* IDs of exchanges that ended before the guest did */
};

struct server {
    TAILQ_HEAD(service_list, service) services;
    struct table callers;
    nanos epoch, input_delay;
    size_t socket_bytes;
    size_t busy_callers; /* they share the socket buffer */
    uint8_t thread;
    uint64_t refused;
};

void server_init(struct server *server, uint8_t thread, nanos epoch, nanos input_delay,
                 size_t socket_bytes);
void server_free(struct server *server);

enum reception {
    RECEPTION_DONE,
    RECEPTION_KNOCK,       /* for greeting_prepare, off this thread */
    RECEPTION_KNOCK_AGAIN, /* the same, from a client whose tunnel is still here */
};

enum reception server_receive(struct server *server, const struct datagram *datagram);
nanos server_deadline(const struct server *server);
/* Reserved shares may use the batch's whole capacity, and the rest only its limit. */
void server_fill(struct server *server, struct batch *batch);
/* The last batch missed its boundary. */
void server_note_late(struct server *server);

static inline nanos server_effect(const struct server *server, nanos stamp)
{
    return stamp + server->input_delay;
}

/* Shares are reckoned in default cells that each start a message of their own. */
uint64_t server_reservable(size_t batch_cells, nanos epoch);
uint64_t settings_reserve(const struct settings *settings);

void service_init(struct service *service, struct server *server, const struct settings *settings,
                  nanos now);
void service_free(struct service *service);
void service_configure(struct service *service, const struct settings *settings, nanos now);
/* Ends the tunnels whose key is not in the keyring. */
void service_revoke(struct service *service, const struct keyring *keyring, nanos now);
nanos service_deadline(const struct service *service);
/* One turn: a welcome, or one train of one tunnel. Something must be due. */
void service_fill(struct service *service, struct batch *batch);

/* The answer to a knock. Preparing it is slow and changes nothing, so any thread may do it. */
struct greeting {
    struct caller *caller; /* NULL if the old tunnel carries on, or none is made */
    uint8_t *welcome;
    size_t size;
    struct peer peer;
    nanos due;
};

bool greeting_prepare(struct greeting *greeting, struct service *service,
                      const struct client_key *key, const struct datagram *knock, bool again);
void service_greet(struct service *service, const struct greeting *greeting);

/* The guest's side. */
struct exchange *service_exchange(const struct service *service, uint64_t id);
const uint8_t *exchange_request(const struct exchange *exchange, size_t *size);
void exchange_handed(struct exchange *exchange);
/* Where the next bytes of the response go. NULL if it has ended, or has now grown too large. */
uint8_t *exchange_append(struct exchange *exchange, size_t size);
void exchange_name_sid(struct exchange *exchange, uint64_t sid);

/* Between the four files. */
bool caller_receive(struct caller *caller, const struct header *header,
                    const struct datagram *datagram, nanos now);
void caller_fill(struct caller *caller, struct batch *batch);
void caller_reschedule(struct caller *caller);
void caller_end(struct caller *caller);
void caller_free(struct caller *caller);
struct exchange *exchange_open(struct caller *caller, uint32_t number, nanos stamp);
enum intake exchange_accept(struct exchange *exchange, const struct arrival *arrival);
void exchange_close(struct exchange *exchange);
void exchanges_admit(struct service *service, nanos anchor);
nanos exchanges_naming_deadline(const struct service *service);
void exchanges_settle_names(struct service *service, nanos now);
