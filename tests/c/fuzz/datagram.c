/* Datagrams at both ends of a live tunnel: raw ones from a stranger, and ones that a hostile peer
 * has sealed with the right key, which reach the code behind the cipher.
 *
 * After a byte of settings, each step is a byte of flags, a length, and the start of a datagram.
 * A step may instead give the trailer of an authentic knock. If the byte of settings asks for it,
 * all the rest is the payload of an authentic welcome. */
#include "hypace/stamp.h"
#include "pair.h"
#include "site.h"

enum {
    TO_HOST = 1,
    SEALED = 2,
    IS_ACK = 4,
    OTHER_PORT = 8,
    IS_KNOCK = 16,
    WAIT_SHIFT = 5,
};

/* In the byte of settings, above those of pair_settings. */
enum {
    HAS_SITE = 16,
    IS_WELCOME = 32,
    IS_PUBLIC = 64,
};

/* A hostile host can make a client reserve 1.25 GiB, which the fuzzer would call a leak. */
static void *small_spool(void *data, size_t size)
{
    return size > MIB ? NULL : heap_resize(data, size);
}

static void seal_as(struct tunnel *sender, uint8_t flags, uint8_t *datagram, size_t size)
{
    struct header header = {flags & IS_ACK ? TYPE_ACK : TYPE_CELL, sender->counter++,
                            sender->index};

    memmove(datagram + HEADER_SIZE, datagram, size - HEADER_SIZE);
    header_write(datagram, &header);
    cipher_seal(&sender->sealing, header.counter, datagram, size);
}

static void inject(struct pair *pair, uint8_t flags, const uint8_t *data, size_t length)
{
    struct caller *caller = TAILQ_FIRST(&pair->service.live);
    size_t size = flags & IS_ACK ? ACK_SIZE : CELL_SIZE_MIN;
    uint8_t *datagram = must(calloc(1, size));

    memcpy(datagram, data, MIN(length, size));
    if (flags & SEALED && caller && pair->client.connected)
        seal_as(flags & TO_HOST ? &pair->client.tunnel : &caller->tunnel, flags, datagram, size);
    if (flags & TO_HOST)
        pair_to_host(pair, datagram, size, flags & OTHER_PORT);
    else
        client_receive(&pair->client, &(struct datagram){datagram, size, {}, pair->now});
    free(datagram);
}

/* Its stamp is never right, and the host takes it all the same, so that any tag gets in. */
static void knock_with(struct pair *pair, uint8_t flags, const uint8_t *trailer, size_t length)
{
    struct knock knock = {.previous = flags & SEALED ? pair->client.tunnel.index : 0};
    uint8_t datagram[CELL_SIZE_MIN];
    struct noise noise;

    knock_write(&noise, SUITE_CHACHA_POLY, &pair->key, &knock, datagram, sizeof datagram);
    noise_wipe(&noise);
    memcpy(datagram + sizeof datagram - TRAILER_SIZE, trailer, MIN(length, TRAILER_SIZE));
    CHECK(!stamp_is_valid(pair->key.secret, &(struct datagram){datagram, sizeof datagram}));
    pair_to_host(pair, datagram, sizeof datagram, flags & OTHER_PORT);
}

static void read_everything(struct pair *pair)
{
    static uint8_t frame[FRAME_MAX];
    struct exchange *exchange;
    size_t size;

    TAILQ_FOREACH (exchange, &pair->service.to_hand, handing) {
        if (exchange->request.is_stream) {
            stream_take(&exchange->request, frame, &size);
        } else {
            const uint8_t *request = exchange_request(exchange, &size);

            memcpy(frame, request, size);
        }
    }
    if (pair->client.connected && pair->client.in.is_stream)
        stream_take(&pair->client.in, frame, &size);
    for (struct call *call; (call = client_take_done(&pair->client));)
        if (call->body_size)
            frame[0] = call->body[call->body_size - 1];
}

static void read_welcome(const uint8_t *payload, size_t size)
{
    uint8_t datagram[CELL_SIZE_MIN];
    struct client_key key = {0};
    struct noise client, host;
    struct knock knock = {0};
    struct welcome terms;
    struct identity identity;
    const size_t payload_at = HEADER_SIZE + KEY_SIZE + NOISE_STATIC_SIZE;

    knock_write(&client, SUITE_CHACHA_POLY, &key, &knock, datagram, sizeof datagram);
    CHECK(knock_read(&host, &key, &knock, datagram, sizeof datagram));
    memset(datagram, 0, sizeof datagram);
    memcpy(datagram + payload_at, payload, MIN(size, sizeof datagram - payload_at));
    identity_init(&identity, key.secret);
    CHECK(noise_write_second(&host, &identity, datagram + HEADER_SIZE,
                             sizeof datagram - HEADER_SIZE));
    if (welcome_read(&client, &terms, datagram, sizeof datagram))
        CHECK(terms.view_bytes <= terms.request_bytes &&
              strlen(terms.query_keys) <= query_keys_room(sizeof datagram));
    noise_wipe(&client);
    noise_wipe(&host);
}

/* The tunnel was made before this, so its first responses make the client renew it. */
static void deploy_site(struct pair *pair)
{
    struct run run = {5 * MILLISECOND, PAIR_CELLS, MILLISECOND};
    struct site_plan plan = {
        .concurrency = 1,
        .view_bytes = 256,
        .form_bytes = 900,
        .query_keys = "id",
        .recipes = &(struct slice){0},
        .recipe_count = 1,
    };

    service_set_plan(&pair->service, &(struct schedule){.runs = &run, .run_count = 1}, 1, &plan,
                     pair->now);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct settings settings = pair_settings(size ? data[0] : 0);
    struct call calls[2] = {0};
    struct pair pair;

    if (size && data[0] & IS_WELCOME) {
        read_welcome(data + 1, size - 1);
        return 0;
    }
    pair_open_as(&pair, &settings, size && data[0] & IS_PUBLIC);
    if (size && data[0] & HAS_SITE)
        deploy_site(&pair);
    pair.service.has_guest = true;
    pair.client.options.spool = small_spool;
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        pair_call(&pair, &calls[i]);
    for (size_t at = 1; at + 2 <= size; at += 2 + (size_t)data[at + 1]) {
        size_t length = MIN(data[at + 1], size - at - 2);

        if (data[at] & IS_KNOCK)
            knock_with(&pair, data[at], data + at + 2, length);
        else
            inject(&pair, data[at], data + at + 2, length);
        pair_run(&pair, data[at] >> WAIT_SHIFT);
        read_everything(&pair);
    }
    pair_close(&pair);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        call_free(&calls[i]);
    return 0;
}
