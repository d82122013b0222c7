/* A hostile guest writes anything anywhere in its ring while schedules run. HyPace must stay sound,
 * and unless the service asked for `extend`, must send exactly what it sends for a silent guest.
 * That holds for a site too, however long its recipes are, and across a deploy.
 *
 * After a byte of settings, each step is a byte of action, a length, and that many bytes. */
#include "hypace/guest.h"
#include "pair.h"
#include "site.h"

enum {
    STEPS = 40,
    DEPLOY_STEP = 7,
    HAS_SITE = 16, /* in the byte of settings */
};

static void misbehave(struct ring *ring, uint64_t first_id, uint8_t action, const uint8_t *data,
                      size_t size)
{
    static const uint8_t zeros[RECORD_MAX];
    uint64_t id = first_id + (action >> 6);
    uint8_t *indices[] = {(uint8_t *)&ring->header->to_host.head, (uint8_t *)ring->header,
                          (uint8_t *)&ring->header->to_guest.tail, (uint8_t *)&ring->header->bell};

    if (action % 4 == 0)
        ring_put(ring, action >> 2 & 15, id, data, size);
    else if (action % 4 == 1)
        ring_put(ring, action >> 2 & 15, id, zeros, size * 128);
    else if (action % 4 == 2)
        memcpy(indices[action >> 6], data, MIN(size, 16));
    else
        circular_write(ring->out.data, ring->queue_size, ring->out.own - (action & 0xf0), data,
                       size);
}

/* Only unknown names have a recipe, and one exchange is admitted at a time. */
static void deploy(struct pair *pair, size_t recipe_size)
{
    static const uint8_t text[RECIPE_MAX];
    struct run run = {5 * MILLISECOND, PAIR_CELLS, MILLISECOND};
    struct site_plan plan = {
        .concurrency = 1,
        .view_bytes = 256,
        .query_keys = "",
        .recipes = &(struct slice){text, recipe_size},
        .recipe_count = 1,
    };

    service_set_plan(&pair->service, &(struct schedule){.runs = &run, .run_count = 1}, 1, &plan,
                     pair->now);
}

/* Returns a digest of when datagrams left. */
static uint64_t play(const struct settings *settings, bool has_site, const uint8_t *data,
                     size_t size)
{
    size_t recipe_size = size ? (size_t)data[0] * data[0] * 4 : 0;
    static _Alignas(4096) uint8_t memory[RING_SIZE_MIN];
    struct call calls[2] = {0};
    struct guest guest;
    struct ring ring;
    struct pair pair;
    uint64_t digest = 0;

    memset(memory, 0, RING_HEADER_SIZE);
    pair_open(&pair, settings);
    guest_init(&guest, &pair.service);
    guest_attach(&guest, memory, sizeof memory);
    CHECK(ring_open_guest(&ring, memory, sizeof memory) == RING_OPEN);
    uint64_t first_id = pair.service.next_id - pair.service.exchanges.count;

    if (has_site)
        deploy(&pair, recipe_size);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        client_call(&pair.client, &calls[i], (uint8_t[REQUEST_PREFIX_SIZE]){2}, "request", 7,
                    pair.now);
    for (size_t step = 0, at = 0; step < STEPS; step++) {
        for (int burst = 0; burst < 3 && at + 2 <= size; burst++, at += 2 + (size_t)data[at + 1])
            misbehave(&ring, first_id, data[at], data + at + 2, MIN(data[at + 1], size - at - 2));
        if (has_site && step == DEPLOY_STEP)
            deploy(&pair, recipe_size / 2);
        guest_exchange(&guest, 64 * KIB, pair.now);
        pair_run(&pair, 1);
        digest = digest * 1000003 + pair.from_host * 1009 + pair.to_host;
    }
    guest_attach(&guest, NULL, 0);
    pair_close(&pair);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        call_free(&calls[i]);
    return digest;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static uint64_t silent[2 * HAS_SITE];

    if (!size)
        return 0;
    struct settings settings = pair_settings(data[0]);
    uint64_t *expected = &silent[data[0] % COUNT_OF(silent)];

    if (!*expected)
        *expected = play(&settings, data[0] & HAS_SITE, data, 0);
    CHECK(play(&settings, data[0] & HAS_SITE, data + 1, size - 1) == *expected ||
          settings.overrun == OVERRUN_EXTEND);
    return 0;
}
