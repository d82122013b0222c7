/* A site's exchanges, from the client's call to the records that the guest reads. */
#include "hypace/guest.h"
#include "pair.h"
#include "site.h"

enum {
    PAGE = 2,
    FIRST_SLOT_MS = 50,
    ROOM = CELL_SIZE_DEFAULT - CELL_OVERHEAD,
    VIEW_BYTES = 2 * ROOM - REQUEST_PREFIX_SIZE,
};

struct bench {
    struct pair pair;
    struct guest guest;
    struct ring ring;
    struct buffer recipe, request, kinds; /* what the guest has read */
    uint64_t id;
    int ending;
};

static uint8_t text[SITE_RECIPE_MAX + RECIPE_MAX];

/* The site's recipe and the page's are the first and second parts of `text`. */
static void deploy(struct bench *bench, struct site_plan plan, size_t site_size, size_t page_size)
{
    struct run run = {FIRST_SLOT_MS * MILLISECOND, PAIR_CELLS, 0};
    const struct slice recipes[] = {{(const uint8_t *)"scan\n", 5}, {text + site_size, page_size}};

    plan.view_bytes = VIEW_BYTES;
    plan.query_keys = plan.query_keys ? plan.query_keys : "";
    plan.names = &(struct further_name){PAGE, 0, 1};
    plan.name_count = 1;
    plan.site_recipe = (struct slice){text, site_size};
    plan.recipes = recipes;
    plan.recipe_count = COUNT_OF(recipes);
    service_set_plan(&bench->pair.service, &(struct schedule){.runs = &run, .run_count = 1}, 1,
                     &plan, bench->pair.now);
}

static void take_record(struct bench *bench, const struct record *record)
{
    uint8_t payload[RECORD_MAX];

    ring_take(&bench->ring, record, payload);
    buffer_append(&bench->kinds, &(uint8_t){(uint8_t)record->kind}, 1);
    if (record->kind == RECORD_BEGIN)
        bench->id = record->id;
    if (record->kind == RECORD_RECIPE) {
        CHECK(record->id != bench->id && record->id == (bench->id | RECIPE_ID_BIT));
        buffer_append(&bench->recipe, payload, record->size);
    }
    if (record->kind == RECORD_DATA || record->kind == RECORD_END)
        buffer_append(&bench->request, payload, record->size);
    if (record->kind == RECORD_CANCEL && record->size == 1 && record->id == bench->id)
        bench->ending = payload[0];
}

static void run(struct bench *bench, int milliseconds, bool guest_reads)
{
    for (struct record record; milliseconds; milliseconds--) {
        pair_run(&bench->pair, 1);
        guest_exchange(&bench->guest, 64 * KIB, bench->pair.now);
        while (guest_reads && ring_peek(&bench->ring, &record) == PEEKED_RECORD)
            take_record(bench, &record);
    }
}

static void forget_reading(struct bench *bench)
{
    buffer_free(&bench->recipe);
    buffer_free(&bench->request);
    buffer_free(&bench->kinds);
    bench->ending = -1;
}

/* The client's tunnel is made again, so that it has the site's terms. */
static void bench_open(struct bench *bench, struct site_plan plan, size_t site_size,
                       size_t page_size)
{
    static _Alignas(4096) uint8_t memory[RING_SIZE_MIN];
    struct call call = {0};

    *bench = (struct bench){0};
    memset(memory, 0, RING_HEADER_SIZE);
    pair_open(&bench->pair, &default_settings);
    deploy(bench, plan, site_size, page_size);
    pair_call(&bench->pair, &call);
    pair_run(&bench->pair, 85);
    CHECK(client_take_done(&bench->pair.client) == &call && bench->pair.client.terms.has_pages);
    call_free(&call);
    guest_init(&bench->guest, &bench->pair.service);
    guest_attach(&bench->guest, memory, sizeof memory);
    CHECK(ring_open_guest(&bench->ring, memory, sizeof memory) == RING_OPEN);
    forget_reading(bench);
}

static void bench_close(struct bench *bench)
{
    forget_reading(bench);
    guest_attach(&bench->guest, NULL, 0);
    pair_close(&bench->pair);
}

static void ask(struct bench *bench, struct call *call, uint8_t name, size_t size)
{
    client_call(&bench->pair.client, call, (uint8_t[REQUEST_PREFIX_SIZE]){name}, text, size,
                bench->pair.now);
}

static enum verdict finish(struct bench *bench, struct call *call)
{
    for (int waited = 0; client_take_done(&bench->pair.client) != call; waited++) {
        CHECK(waited < 1000);
        run(bench, 1, true);
    }
    run(bench, 2, true);
    call_free(call);
    return call->verdict;
}

static bool has_recipe(const struct bench *bench, const void *expected, size_t size)
{
    const uint8_t *recipe = buffer_data(&bench->recipe);

    return bench->recipe.size == RECIPE_TEXT_AT + size &&
           load_le(recipe, RECIPE_TEXT_AT) == PAIR_CELLS * ROOM - RESPONSE_PREFIX_SIZE &&
           memcmp(recipe + RECIPE_TEXT_AT, expected, size) == 0;
}

static void test_a_page_has_its_recipe_an_unknown_name_the_default_and_a_file_none(void)
{
    const uint8_t kinds[] = {RECORD_BEGIN, RECORD_RECIPE, RECORD_END, RECORD_CANCEL};
    struct call call = {0};
    struct bench bench;

    bench_open(&bench, (struct site_plan){0}, 0, 30);
    ask(&bench, &call, PAGE, 9);
    finish(&bench, &call);
    CHECK(has_recipe(&bench, text, 30) && bench.request.size == 9);
    CHECK(bench.kinds.size == sizeof kinds && !memcmp(bench.kinds.memory, kinds, sizeof kinds));
    forget_reading(&bench);
    ask(&bench, &call, PAGE + 1, 9);
    finish(&bench, &call);
    CHECK(has_recipe(&bench, "scan\n", 5));
    forget_reading(&bench);
    ask(&bench, &call, 1, 9);
    finish(&bench, &call);
    CHECK(bench.recipe.size == 0 && bench.request.size == 9);
    bench_close(&bench);
}

static void test_a_recipe_larger_than_the_ring_outlives_a_swap(void)
{
    struct call call = {0};
    struct bench bench;

    bench_open(&bench, (struct site_plan){0}, SITE_RECIPE_MAX, RECIPE_MAX);
    ask(&bench, &call, PAGE, 9);
    run(&bench, 15, false);
    CHECK(!TAILQ_EMPTY(&bench.pair.service.to_hand) && ring_room(&bench.guest.ring) < RECORD_MAX);
    deploy(&bench, (struct site_plan){0}, 1, 2);
    finish(&bench, &call);
    CHECK(has_recipe(&bench, text, sizeof text) && bench.request.size == 9);
    CHECK(bench.pair.client.tunnels == 2);
    bench_close(&bench);
}

static void test_a_stuck_guest_keeps_no_more_than_one_old_database(void)
{
    struct call call = {0};
    struct bench bench;

    bench_open(&bench, (struct site_plan){0}, SITE_RECIPE_MAX, RECIPE_MAX);
    ask(&bench, &call, PAGE, 9);
    run(&bench, 15, false);
    deploy(&bench, (struct site_plan){0}, 1, 2);
    deploy(&bench, (struct site_plan){0}, 3, 4);
    CHECK(TAILQ_EMPTY(&bench.pair.service.to_hand));
    CHECK(finish(&bench, &call) == VERDICT_NO_GUEST && call.response.total == PAIR_CELLS);
    CHECK(bench.request.size == 0 && bench.ending == VERDICT_NO_GUEST);
    bench_close(&bench);
}

/* The guest writes its whole response `after` milliseconds. */
static int ending_of(struct bench *bench, int after, size_t size)
{
    struct call call = {0};

    forget_reading(bench);
    ask(bench, &call, PAGE, 9);
    while (!bench->request.size)
        run(bench, 1, true);
    run(bench, after, true);
    CHECK(ring_put(&bench->ring, RECORD_END, bench->id, text, size));
    CHECK((int)finish(bench, &call) == bench->ending);
    return bench->ending;
}

static void test_the_guest_hears_how_each_exchange_ended(void)
{
    struct bench bench;

    bench_open(&bench, (struct site_plan){0}, 5, 5);
    CHECK(ending_of(&bench, 1, 2 * ROOM) == VERDICT_OK);
    CHECK(ending_of(&bench, 1, PAIR_CELLS * ROOM) == VERDICT_TOO_LARGE);
    CHECK(ending_of(&bench, FIRST_SLOT_MS, 2 * ROOM) == VERDICT_TOO_SLOW);
    bench_close(&bench);
}

static uint64_t cells_sent(struct bench *bench, bool has_body, size_t size, enum verdict verdict)
{
    const struct traffic *sent = &bench->pair.client.meter.out;
    uint64_t before = sent->payload + sent->padding;
    struct call call = {.has_body = has_body};

    ask(bench, &call, 1, size);
    CHECK(finish(bench, &call) == verdict);
    return (sent->payload + sent->padding - before) / ROOM;
}

static void test_a_request_has_one_of_two_sizes(void)
{
    struct bench bench;

    bench_open(&bench, (struct site_plan){.form_bytes = 65536}, 5, 5);
    CHECK(cells_sent(&bench, false, 1, VERDICT_TOO_SLOW) == 2);
    CHECK(cells_sent(&bench, false, VIEW_BYTES, VERDICT_TOO_SLOW) == 2);
    CHECK(cells_sent(&bench, false, VIEW_BYTES + 1, VERDICT_REQUEST_TOO_LARGE) == 0);
    CHECK(cells_sent(&bench, true, 1, VERDICT_TOO_SLOW) == 56);
    CHECK(cells_sent(&bench, true, 65536, VERDICT_TOO_SLOW) == 56);
    CHECK(cells_sent(&bench, true, 65537, VERDICT_REQUEST_TOO_LARGE) == 0);
    CHECK(bench.request.size == 1 + VIEW_BYTES + 1 + 65536);
    bench_close(&bench);
}

static void test_a_request_of_a_third_size_reaches_no_guest(void)
{
    struct call call = {0};
    struct bench bench;

    bench_open(&bench, (struct site_plan){0}, 5, 5);
    bench.pair.client.terms.view_bytes += ROOM;
    ask(&bench, &call, PAGE, 9);
    run(&bench, 100, true);
    CHECK(bench.kinds.size == 0);
    bench_close(&bench);
    call_free(&call);
}

static void test_new_terms_wait_for_running_calls_and_lose_none(void)
{
    struct call calls[3] = {0};
    struct bench bench;
    struct client *client = &bench.pair.client;

    bench_open(&bench, (struct site_plan){0}, 5, 5);
    deploy(&bench, (struct site_plan){.query_keys = "do,id"}, 5, 5);
    ask(&bench, &calls[0], PAGE, 9);
    run(&bench, 20, true);
    ask(&bench, &calls[1], PAGE, 9);
    CHECK(finish(&bench, &calls[0]) == VERDICT_TOO_SLOW && client_knows_terms(client));
    CHECK(finish(&bench, &calls[1]) == VERDICT_TOO_SLOW && !client_knows_terms(client));
    ask(&bench, &calls[2], PAGE, 9);
    CHECK(finish(&bench, &calls[2]) == VERDICT_TOO_SLOW && client_knows_terms(client));
    CHECK(client->tunnels == 3 && strcmp(client->terms.query_keys, "do,id") == 0);
    CHECK(bench.pair.service.exchanges.count == 0 && bench.pair.service.meter.out.resent == 0);
    bench_close(&bench);
}

static void test_a_turn_lasts_to_the_first_slot_even_if_the_guest_is_done(void)
{
    struct call calls[5] = {0};
    struct bench bench;

    bench_open(&bench, (struct site_plan){.concurrency = 2}, 5, 5);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        ask(&bench, &calls[i], PAGE, 1);
    while (!bench.request.size)
        run(&bench, 1, true);
    CHECK(ring_put(&bench.ring, RECORD_END, bench.id, text, 1));
    for (size_t admitted = 2; admitted <= 4; admitted += 2) {
        run(&bench, FIRST_SLOT_MS - 1, true);
        CHECK(bench.request.size == admitted);
        run(&bench, 1, true);
        CHECK(bench.request.size == MIN(admitted + 2, COUNT_OF(calls)));
    }
    CHECK(bench.pair.service.meter.admission_waits == 3);
    bench_close(&bench);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        call_free(&calls[i]);
}

int main(void)
{
    uint64_t state = 1;

    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (uint8_t)draw(&state);
    test_a_page_has_its_recipe_an_unknown_name_the_default_and_a_file_none();
    test_a_recipe_larger_than_the_ring_outlives_a_swap();
    test_a_stuck_guest_keeps_no_more_than_one_old_database();
    test_the_guest_hears_how_each_exchange_ended();
    test_a_request_has_one_of_two_sizes();
    test_a_request_of_a_third_size_reaches_no_guest();
    test_new_terms_wait_for_running_calls_and_lose_none();
    test_a_turn_lasts_to_the_first_slot_even_if_the_guest_is_done();
}
