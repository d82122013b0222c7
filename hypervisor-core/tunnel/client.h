/* The client's end: one tunnel to one service, made again whenever it is lost.
 *
 * Its timers, beside the tunnel's:
 *   tick      requests are anchored on it, so the moment of a call shows only coarsely
 *   patience  after this much silence with work outstanding, it knocks
 *   knock     repeats until it is welcomed. It gives up later if a response has begun
 *   renewal   it knocks for new terms once they have changed and no call is running
 *   move      after a notice to move, new calls wait a while for the running ones to end
 *   idle      an unused tunnel is dropped, well before the host drops it
 */
#pragma once

#include "tunnel/knocker.h"
#include "tunnel/stream.h"
#include "tunnel/tunnel.h"

#define REQUEST_TICK (5 * MILLISECOND)
#define KNOCK_TIMEOUT (10 * SECOND)
#define OUTAGE_TIMEOUT (60 * SECOND)
#define MOVE_PATIENCE (2 * SECOND)

/* One request and its response. The caller owns the struct and sets only `owner` and
 * `has_body`. */
struct call {
    TAILQ_ENTRY(call) link;
    void *owner;
    bool has_body; /* it picks the request's size, so it is public */
    uint8_t *request;
    size_t request_size;
    uint32_t exchange;
    nanos anchor;
    struct inbound response;

    /* When it is done. */
    enum verdict verdict;
    const uint8_t *body;
    size_t body_size;
    uint64_t next_sid; /* as in struct schedule, and known even after an overrun */
    uint32_t period_us;
};

TAILQ_HEAD(call_list, call);

struct client_options {
    struct credentials credentials;
    enum suite suite;
    uint32_t duration_s;
    uint32_t window; /* cells that its home can hold while the client is not reading */
    nanos input_delay;
    resize_fn *spool;
};

struct client {
    struct client_options options;
    struct meter meter;

    struct knocker knocker;
    uint8_t lot;               /* random, and never 0 */
    uint32_t knocks, failures; /* series begun and given up, for the caller to watch */

    uint32_t tunnels; /* made or recalled so far; the terms are known from the first */
    struct welcome terms;
    bool outdated;  /* a response has shown that the host now offers other terms */
    bool is_moving; /* a gateway has asked for a new tunnel, which also makes this one outdated */
    bool connected;
    struct tunnel tunnel;
    nanos connected_at, busy_since;
    uint32_t next_exchange, running_count;
    struct call_list waiting, running, done;
    nanos waiting_since;

    /* Constant mode. Frames pass only while `connected`, and each tunnel is a new stream. */
    struct inbound in;
    struct outbound out;
    nanos session_end;
    bool session_over;
};

/* It knocks at once, so that a wrong key shows before the first call. */
void client_init(struct client *client, const struct client_options *options, nanos now);
/* Straight after client_init: starts from the terms of an earlier tunnel in exchange mode, and
 * sends nothing until a call is made. False if the terms are unusable, and the client then knocks.
 */
bool client_recall(struct client *client, const struct welcome *terms);
/* The home's socket has just opened, so nothing that was sent before can be answered. A tunnel with
 * work on it knocks to resume. An idle one is dropped, and so is one whose credentials have
 * changed. A knock that is wanted starts afresh. */
void client_redial(struct client *client, const struct credentials *credentials, nanos now);
/* Calls that are not done become done. */
void client_stop(struct client *client);

/* Drops a tunnel that has no call running. The next call makes another. */
void client_hang_up(struct client *client);

void client_receive(struct client *client, const struct datagram *datagram);
nanos client_deadline(const struct client *client);
void client_fill(struct client *client, struct batch *batch);

/* False before the first tunnel, and while one with new terms is being made. A caller that names
 * requests by the terms should wait for this. */
bool client_knows_terms(const struct client *client);
/* The most bytes that a request may have, under the last terms. */
static inline uint32_t client_room(const struct client *client, bool has_body)
{
    return has_body ? client->terms.request_bytes : client->terms.view_bytes;
}

void client_call(struct client *client, struct call *call,
                 const uint8_t hashes[REQUEST_PREFIX_SIZE], const void *request, size_t size,
                 nanos now);
/* Draws the schedule `sid` and an empty response. It looks like any call, and no guest sees it. */
void client_cover(struct client *client, struct call *call, uint64_t sid, nanos now);
/* The same, with a request inside. The guest gets it, unless its name has another schedule. */
void client_cover_with(struct client *client, struct call *call, uint64_t sid,
                       const uint8_t hashes[REQUEST_PREFIX_SIZE], const void *request, size_t size,
                       nanos now);
/* A call whose last cell has arrived, or that has failed. */
struct call *client_take_done(struct client *client);
void call_free(struct call *call);
