/* A host and one client, joined by a network that loses nothing. */
#pragma once

#include "database.h"
#include "host.h"
#include "tunnel/caller.h"
#include "tunnel/client.h"

enum {
    PAIR_CELLS = 6,
};

struct pair {
    nanos now;
    struct server server;
    struct service service;
    struct client client;
    struct client_key key;
    struct batch batch;
    size_t to_host, from_host; /* datagrams */
};

static inline void pair_to_host(struct pair *pair, uint8_t *data, size_t size, uint32_t port)
{
    host_receive(&pair->service, &pair->key,
                 &(struct datagram){data, size, {.port = port}, pair->now});
}

static inline void pair_deliver(struct pair *pair, bool to_host)
{
    const struct batch *batch = &pair->batch;

    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++) {
        *(to_host ? &pair->to_host : &pair->from_host) += train->count;
        for (size_t i = 0; i < train->count; i++) {
            uint8_t *data = train->data + i * train->size;

            if (to_host)
                pair_to_host(pair, data, train->size, 0);
            else
                client_receive(&pair->client, &(struct datagram){data, train->size, {}, pair->now});
        }
    }
}

static inline void pair_run(struct pair *pair, int milliseconds)
{
    for (; milliseconds; milliseconds--) {
        pair->now += MILLISECOND;
        batch_reset(&pair->batch, pair->now);
        client_fill(&pair->client, &pair->batch);
        pair_deliver(pair, true);
        batch_reset(&pair->batch, pair->now);
        server_fill(&pair->server, &pair->batch);
        pair_deliver(pair, false);
    }
}

/* Its one schedule sends PAIR_CELLS, a millisecond apart, from 5 ms after the anchor. */
static inline void pair_open_as(struct pair *pair, const struct settings *settings, bool is_public)
{
    struct run run = {5 * MILLISECOND, PAIR_CELLS, MILLISECOND};
    struct client_options options = {
        .credentials.cell_size = settings->cell_size,
        .window = WINDOW_MAX,
        .spool = heap_resize,
    };
    size_t size;
    uint8_t *file = database_write(&(struct schedule){.runs = &run, .run_count = 1}, 1,
                                   settings->cell_size, &size);

    *pair = (struct pair){0};
    server_init(&pair->server, 0, MILLISECOND, 0);
    service_init(&pair->service, &pair->server, settings, 0);
    CHECK(schedule_db_init(&pair->service.db, file, size) == NULL);
    service_set_public(&pair->service, is_public ? &pair->key : NULL, 0);
    batch_init(&pair->batch, 64);
    client_init(&pair->client, &options, 0);
    pair_run(pair, 15);
    CHECK(pair->client.connected && service_live_count(&pair->service) == 1);
}

static inline void pair_open(struct pair *pair, const struct settings *settings)
{
    pair_open_as(pair, settings, false);
}

static inline void pair_call(struct pair *pair, struct call *call)
{
    client_call(&pair->client, call, (uint8_t[REQUEST_PREFIX_SIZE]){1}, "request", 7, pair->now);
}

static inline void pair_close(struct pair *pair)
{
    client_stop(&pair->client);
    host_close(&pair->service);
    batch_free(&pair->batch);
}

/* Small cells and requests, and each policy that the low bits of `choice` ask for. */
static inline struct settings pair_settings(uint8_t choice)
{
    struct settings settings = default_settings;

    settings.cell_size = CELL_SIZE_MIN;
    settings.request_bytes = 256;
    settings.mode = choice & 1;
    settings.overrun = choice >> 1 & 1;
    settings.sid_deadline_us = choice & 4 ? 3000 : 0;
    settings.memory_mb = choice & 8 && settings.mode == MODE_EXCHANGE ? 0 : 1;
    return settings;
}
