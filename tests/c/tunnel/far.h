/* A host and its clients behind one modelled bottleneck, on a simulated clock. The guest answers at
 * once, and in full. Each client's knocks get its tag, as they would from a gateway. */
#pragma once

#include "database.h"
#include "host.h"
#include "tunnel/caller.h"
#include "tunnel/client.h"

enum {
    FAR_CLIENTS = 128,
    IP_HEADERS = 28,
    /* The schedules, by sid. */
    SID_PAGE = 1,
    SID_FILE = 2,
    SID_HUGE = 3,
    PAGE_CELLS = 40,
    FILE_CELLS = 3400,
    HUGE_CELLS = 17000,
};

#define FAR_STEP (250 * MICROSECOND)

struct route {
    nanos rtt;
    uint32_t mbit;
    uint32_t loss_odds, reorder_odds;
    nanos reorder_delay;
    nanos stall; /* what clients send leaves only at multiples of this, unless it is 0 */
    nanos queue; /* a round trip's worth, if it is 0 */
    size_t mtu;  /* none, if it is 0 */
    bool is_down;
};

struct packet {
    struct timer timer;
    struct datagram datagram;
    bool to_host;
    uint8_t data[];
};

struct far {
    struct route route;
    nanos now, free_at[2], longest_queue;
    uint64_t chance;
    struct timers packets;
    size_t acks, overflows;
    struct server server;
    struct service service;
    struct client clients[FAR_CLIENTS];
    /* A client's port is its number, plus FAR_CLIENTS for each new socket that it has had. */
    uint32_t ports[FAR_CLIENTS];
    uint64_t tags[FAR_CLIENTS];
    size_t client_count;
    struct batch batch;
    size_t host_cells; /* in each step; 0 is a whole batch */
};

static inline void far_carry(struct far *far, const uint8_t *data, size_t size, uint32_t port,
                             bool to_host)
{
    const struct route *route = &far->route;
    nanos *free_at = &far->free_at[to_host], queued = later(*free_at - far->now, 0);
    bool overflows = queued > (route->queue ? route->queue : route->rtt);

    far->acks += to_host && size == ACK_SIZE;
    far->overflows += overflows;
    if (route->is_down || overflows || one_in(&far->chance, route->loss_odds) ||
        (route->mtu && size > route->mtu))
        return;
    far->longest_queue = later(far->longest_queue, queued);
    *free_at = far->now + queued + (nanos)(size + IP_HEADERS) * 8000 / route->mbit;
    nanos stamp = *free_at + route->rtt / 2 +
                  (one_in(&far->chance, route->reorder_odds) ? route->reorder_delay : 0);
    struct packet *packet = must(malloc(sizeof *packet + size));

    if (to_host && route->stall)
        stamp += on_grid(far->now, route->stall) - far->now;
    *packet = (struct packet){.datagram = {packet->data, size, {.port = port}, stamp},
                              .to_host = to_host};
    memcpy(packet->data, data, size);
    timers_set(&far->packets, &packet->timer, stamp);
}

static inline void far_send(struct far *far, const struct client *from)
{
    for (size_t i = 0; i < far->batch.train_count; i++) {
        const struct train *train = &far->batch.trains[i];

        for (size_t j = 0; j < train->count; j++)
            far_carry(far, train->data + j * train->size, train->size,
                      from ? far->ports[from - far->clients] : train->peer.port, from != NULL);
    }
}

static inline void far_land(struct far *far, struct packet *packet)
{
    struct datagram *datagram = &packet->datagram;
    size_t i = datagram->peer.port % FAR_CLIENTS;

    if (packet->to_host) {
        if (datagram->data[0] == TYPE_KNOCK)
            store_le(datagram->data + datagram->size - TRAILER_SIZE, HINT_SIZE, far->tags[i]);
        host_receive(&far->service, &far->clients[i].options.credentials.key, datagram);
    } else if (datagram->peer.port == far->ports[i]) {
        datagram->peer = (struct peer){0};
        client_receive(&far->clients[i], datagram);
    }
}

static inline void far_step(struct far *far)
{
    far->now += FAR_STEP;
    for (struct timer *timer; (timer = timers_due(&far->packets, far->now));) {
        timers_cancel(&far->packets, timer);
        far_land(far, CONTAINER_OF(timer, struct packet, timer));
        free(CONTAINER_OF(timer, struct packet, timer));
    }
    for (struct exchange *each; (each = TAILQ_FIRST(&far->service.to_hand));) {
        exchange_end(each, VERDICT_OK);
        exchange_handed(each);
    }
    batch_reset(&far->batch, far->now);
    if (far->host_cells)
        far->batch.limit = far->host_cells * CELL_SIZE_DEFAULT;
    server_fill(&far->server, &far->batch);
    far_send(far, NULL);
    for (size_t i = 0; i < far->client_count; i++) {
        batch_reset(&far->batch, far->now);
        client_fill(&far->clients[i], &far->batch);
        far_send(far, &far->clients[i]);
    }
}

static inline void far_run(struct far *far, nanos time)
{
    for (nanos end = far->now + time; far->now < end;)
        far_step(far);
}

static inline void far_open(struct far *far, struct route route, const struct settings *settings)
{
    const struct run runs[] = {{0, PAGE_CELLS, 1000}, {0, FILE_CELLS, 1000}, {0, HUGE_CELLS, 1000}};
    const struct schedule schedules[] = {{.runs = &runs[0], .run_count = 1},
                                         {.runs = &runs[1], .run_count = 1},
                                         {.runs = &runs[2], .run_count = 1}};
    size_t size;
    uint8_t *file = database_write(schedules, COUNT_OF(schedules), settings->cell_size, &size);

    *far = (struct far){.route = route};
    server_init(&far->server, 0, FAR_STEP, 0);
    service_init(&far->service, &far->server, settings, 0);
    far->service.has_guest = true;
    CHECK(schedule_db_init(&far->service.db, file, size) == NULL);
    batch_init(&far->batch, 128);
}

/* Options for a client with a key of its own. */
static inline struct client_options far_options(const struct far *far)
{
    return (struct client_options){
        .credentials = {.key.id = {(uint8_t)far->client_count}, .cell_size = CELL_SIZE_DEFAULT},
        .window = WINDOW_MAX,
        .spool = heap_resize,
    };
}

static inline struct client *far_join(struct far *far, struct client_options options)
{
    far->ports[far->client_count] = (uint32_t)far->client_count;
    client_init(&far->clients[far->client_count], &options, far->now);
    return &far->clients[far->client_count++];
}

/* A knock that no cell follows, from a port that no client has. */
static inline void far_knock_silently(struct far *far, const struct client_key *key, uint64_t tag)
{
    uint8_t data[CELL_SIZE_DEFAULT];
    struct noise noise;

    knock_write(&noise, SUITE_AES_GCM, key, &(struct knock){.hint = tag}, data, sizeof data);
    host_receive(&far->service, key,
                 &(struct datagram){data, sizeof data, {.port = UINT16_MAX}, far->now});
}

static inline void far_call(struct far *far, struct client *client, struct call *call, uint8_t sid)
{
    uint8_t hashes[REQUEST_PREFIX_SIZE] = {0xff, [NAME_HASH_SIZE] = sid};

    *call = (struct call){0};
    client_call(client, call, hashes, "", 0, far->now);
}

static inline enum verdict far_await(struct far *far, struct client *client)
{
    struct call *call;

    while (!(call = client_take_done(client)))
        far_step(far);
    call_free(call);
    return call->verdict;
}

/* Returns how long it took. */
static inline nanos far_fetch(struct far *far, struct client *client, uint8_t sid)
{
    nanos began = far->now;
    struct call call;

    far_call(far, client, &call, sid);
    CHECK(far_await(far, client) == VERDICT_OK);
    return far->now - began;
}

static inline void far_close(struct far *far)
{
    for (size_t i = 0; i < far->client_count; i++)
        client_stop(&far->clients[i]);
    host_close(&far->service);
    batch_free(&far->batch);
    for (struct timer *timer; (timer = timers_due(&far->packets, NEVER - 1));) {
        timers_cancel(&far->packets, timer);
        free(CONTAINER_OF(timer, struct packet, timer));
    }
    timers_free(&far->packets);
}
