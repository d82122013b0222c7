/* The host's end of every tunnel on one thread:
 *
 *   server    shares each batch among its services            server.c
 *   service   a tenant's endpoint; answers handshakes          service.c
 *   caller    one client's tunnel to a service                 caller.c
 *   exchange  a request and its schedule, or a session         exchange.c
 *
 * Each calls only those below it.
 *
 * At each epoch boundary, in order: server_receive for every datagram that has taken effect, the
 * guest's calls, then server_fill. The guest's calls never change a deadline. */
#pragma once

#include "tunnel/exchange.h"
#include "tunnel/keyring.h"
#include "tunnel/paths.h"
#include "tunnel/schedule_db.h"
#include "tunnel/settings.h"

TAILQ_HEAD(caller_list, caller);

/* Where a knock came from. Readers behind one gateway differ by the hint, which is their tag. */
struct origin {
    struct peer peer;
    uint64_t hint;
};

struct service {
    TAILQ_ENTRY(service) link;
    struct server *server;
    struct settings settings;
    struct identity identity; /* a random one, until its owner sets the service's own */
    bool is_public;
    struct client_key public_key; /* the one that everyone may know */
    struct schedule_db db;
    uint64_t edition; /* rises with each database */
    uint64_t release; /* the content that goes with the database, or 0. Only the guest reads it */
    struct meter meter;
    nanos born;

    struct caller_list pending, live;
    struct rota rota; /* of callers, grouped by holder */
    struct fifo greetings;
    struct paths paths;
    nanos share_clock; /* when its next reserved cell is earned */
    bool in_batch;

    struct table exchanges;
    uint64_t next_id;
    struct admission admission, public_admission; /* of key holders, and of public readers */
    const struct admission *admitted_last;
    struct timers turns; /* of the exchanges that count towards the concurrency */
    struct exchange_list unnamed;

    bool has_guest;
    struct exchange_list to_hand; /* requests that the guest lacks, and streams with news */
    struct exchange_list to_pad;
    struct fifo endings; /* that the guest has not been told of */
};

struct server {
    TAILQ_HEAD(service_list, service) services;
    struct table callers;
    nanos epoch, input_delay;
    uint8_t thread;
    uint64_t refused;
};

void server_init(struct server *server, uint8_t thread, nanos epoch, nanos input_delay);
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
/* Takes over `db`. Exchanges that have been admitted finish on the old one. */
void service_set_schedules(struct service *service, struct schedule_db *db, nanos now);
/* Ends the tunnels of key holders whose key is not in the keyring. */
void service_revoke(struct service *service, const struct keyring *keyring, nanos now);
/* Ends every public reader's tunnel, and admits new ones with `key`, or none if it is NULL. Whoever
 * passes a knock with that key to greeting_prepare must first have checked its stamp. */
void service_set_public(struct service *service, const struct client_key *key, nanos now);
bool service_is_public_id(const struct service *service, const uint8_t id[KEY_ID_SIZE]);
/* Tunnels that have sent an authentic cell. */
static inline size_t service_live_count(const struct service *service)
{
    return service->admission.has.live + service->public_admission.has.live;
}

nanos service_deadline(const struct service *service);
/* Adds a welcome, or one train of one tunnel. Something must be due. */
void service_fill(struct service *service, struct batch *batch);

/* The answer to a knock. Preparing it is slow and changes nothing, so any thread may do it. */
struct greeting {
    struct caller *caller; /* NULL if the old tunnel carries on, or none is made */
    uint8_t *welcome;
    size_t size;
    struct origin origin;
    nanos due;
    uint32_t resumes; /* the index of the tunnel that carries on, or 0 */
    uint8_t key_id[KEY_ID_SIZE];
};

bool greeting_prepare(struct greeting *greeting, struct service *service,
                      const struct client_key *key, const struct datagram *knock, bool again);
void service_greet(struct service *service, const struct greeting *greeting);
