/* Both ends of the real core, on a simulated clock and a hostile network.
 *
 * A scenario holds all that is public. A world plays a scenario with secrets drawn from another
 * seed, and records a trace. Two worlds with one scenario must record the same trace. */
#pragma once

#include "host.h"
#include "tunnel/client.h"

enum {
    PARTIES_MAX = 3,
    CALLS_MAX = 6,
    SCHEDULES = 3,
    RUNS_MAX = 3,
    SERVICES_MAX = 2,
    EDITIONS = 2,
    SHELL_SID = 2,
    FORM_SID = 3,
    /* The first byte of a key's ID is its party's number, or this plus its service's. */
    PUBLIC_KEY_ID = 0x80,
    /* Ports below this are the parties'. */
    PORT_REBOUND = 100,
    PORT_ATTACKER = 200,
    PORT_STRANGER = 300,
};

struct scenario {
    uint64_t seed;
    nanos epoch, input_delay;
    size_t batch;
    uint32_t window; /* of each client */
    struct settings settings[SERVICES_MAX];
    size_t service_count;
    /* A service with no pages and no concurrency has a database of version 1. */
    struct site_scenario {
        bool has_pages, has_form;
        struct edition {
            uint32_t concurrency, view_bytes, form_bytes;
            const char *query_keys;
        } editions[EDITIONS];
        nanos deploy_at;                 /* when the second edition replaces the first */
        nanos closed_from, closed_until; /* it is public at all other times */
    } sites[SERVICES_MAX];
    struct run runs[SCHEDULES][RUNS_MAX];
    struct schedule schedules[SCHEDULES];

    struct party_scenario {
        size_t service, call_count;
        struct call_scenario {
            nanos at;
            uint8_t name; /* a sid; 0 and SCHEDULES + 1 are none */
            bool has_body, is_shell, is_entry;
        } calls[CALLS_MAX];
        enum suite suite;
        bool shares_key; /* with the party before it, if both use one service */
        nanos rebind_at; /* its NAT changes its port */
        bool is_public;
        uint64_t tags[2]; /* that a gateway gives its knocks, before and after that change */
        bool redials;     /* it learns of the change, as a browser does of its new socket */
    } parties[PARTIES_MAX];
    size_t party_count;

    nanos latency, jitter;
    nanos byte_time, queue; /* of a bottleneck towards the clients; 0 if there is none */
    nanos narrow_until;     /* only the smallest cells pass before this */
    uint32_t drop_odds, copy_odds, hold_odds, attack_odds;
    nanos outage_from, outage_until;
    bool crawls; /* the path is about as slow as a public reader's may be */
};

void scenario_draw(struct scenario *scenario, uint64_t seed);

/* A datagram's release, or the moment when a call was done. */
struct observation {
    nanos time;
    uint32_t port;
    enum {
        TO_HOST,
        FROM_HOST,
        HANDED_OVER
    } what;
    size_t size;
};

struct flight {
    struct timer timer; /* due when it takes effect */
    struct datagram datagram;
    bool to_host;
    uint8_t data[];
};

/* The secrets of one call, and what has become of it. */
struct errand {
    struct call call;
    size_t request_size, response_size;
    uint32_t recipe;
    uint8_t sid;
    enum {
        GUEST_PROMPT,
        GUEST_SLOW,
        GUEST_DEAD,
        GUEST_FAILS
    } conduct;
    bool made, reached_guest, is_bundle, done, ended;
    enum verdict ending; /* as the guest heard it */
    uint64_t id;
    size_t written;
    nanos guest_due;
};

/* One direction of a session's frames. */
struct flow {
    uint64_t written, read;
    nanos write_due, read_due;
};

struct party {
    struct client client;
    struct client_key key;
    struct errand errands[CALLS_MAX];
    uint32_t tunnel; /* the one that the flows belong to */
    struct flow up, down;
    bool has_redialled, has_knocked[2]; /* from its first port, and from its second */
};

struct world {
    const struct scenario *scenario;
    uint64_t secret, secrets; /* the seed, and the generator that runs from it */
    nanos now;
    struct server server;
    struct service services[SERVICES_MAX];
    struct site_state {
        size_t edition;
        uint64_t secrets[EDITIONS]; /* from which each edition's recipes follow */
        uintptr_t leases[EDITIONS];
    } sites[SERVICES_MAX];
    struct party parties[PARTIES_MAX];
    struct batch host_batch, client_batch;
    nanos guest_wakes; /* it may be deaf until then */

    uint64_t fates;
    nanos bottleneck_free;
    struct timers flights;
    size_t attacker_sent, attacker_got, host_sent;
    struct fifo trace;
    size_t intact_responses, intact_frames, intact_recipes;
    size_t waits, renewals, overflows, strangers, entries;
    bool crowded; /* a guest had more at once than its concurrency */
};

/* Leaves only `trace` and the counts. */
void world_play(struct world *world, const struct scenario *scenario, uint64_t secret);
void world_observe(struct world *world, struct observation observation);
void expect(const struct world *world, bool holds, const char *claim);

void network_send(struct world *world, const struct batch *batch, const struct party *from);
/* The party that a datagram from the host reaches, or NULL. */
struct party *network_addressee(struct world *world, const struct datagram *datagram);

void site_draw_secrets(struct world *world, size_t service);
void site_deploy(struct world *world, size_t service, size_t edition);
/* The bytes that a request may have under every edition. */
uint32_t site_room(const struct site_scenario *site, const struct settings *settings,
                   bool has_body);
/* Picks a secret name that has the call's public schedule, and notes its recipe in the errand. */
void site_name_call(struct world *world, const struct site_scenario *site,
                    const struct call_scenario *call, struct errand *errand, uint8_t *hashes);
void site_check_recipe(struct world *world, const struct exchange *exchange,
                       const struct errand *errand);

void secrets_draw(struct world *world);
void guests_hear_endings(struct world *world);
/* Each returns when it next has something to do. */
void site_open_to_public(struct world *world, size_t service);
nanos sites_act(struct world *world);
nanos guests_act(struct world *world);
nanos party_act(struct world *world, struct party *party);
