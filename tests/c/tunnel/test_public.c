/* Readers with no key of their own, beside each other and beside key holders, in simulated time. */
#include "site.h"
#include "tunnel/far.h"

enum {
    GREEDY = 100,
    CALLS_EACH = 4,
};

static const struct client_key public_key = {.id = {0xff}};
static struct far far;
static struct call calls[GREEDY * CALLS_EACH];

static void open_public(struct route route, uint32_t memory_mb)
{
    struct settings settings = default_settings;

    settings.memory_mb = memory_mb;
    far_open(&far, route, &settings);
    service_set_public(&far.service, &public_key, 0);
}

static void close_public(void)
{
    far_close(&far);
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        call_free(&calls[i]);
    memset(calls, 0, sizeof calls);
}

static struct client *join_public(uint64_t tag, uint32_t window)
{
    struct client_options options = far_options(&far);

    options.credentials.key = public_key;
    options.window = window;
    far.tags[far.client_count] = tag;
    return far_join(&far, options);
}

/* They share `tags` addresses, and each asks for several files. */
static void join_greedy(size_t count, uint64_t tags, uint32_t window, uint8_t sid)
{
    for (size_t i = 0; i < count; i++) {
        struct client *client = join_public(1000 + i % tags, window);

        for (size_t j = 0; j < CALLS_EACH; j++)
            far_call(&far, client, &calls[i * CALLS_EACH + j], sid);
    }
    far_run(&far, 100 * MILLISECOND);
}

static nanos time_pages(struct client *client)
{
    nanos time = 0;

    far_fetch(&far, client, SID_PAGE);
    for (int i = 0; i < 3; i++)
        time += far_fetch(&far, client, SID_PAGE);
    return time;
}

static void test_strangers_at_many_addresses_leave_half_to_key_holders(void)
{
    open_public((struct route){20 * MILLISECOND, 1000}, 32);
    join_greedy(20, 20, 1, SID_FILE);
    const struct admission *strangers = &far.service.public_admission;

    CHECK(strangers->waiting && strangers->seat_taken && strangers->held <= 16 * MIB);
    uint64_t waits = far.service.meter.admission_waits;

    far_fetch(&far, far_join(&far, far_options(&far)), SID_FILE);
    far_fetch(&far, join_public(1, WINDOW_MAX), SID_PAGE);
    CHECK(far.service.meter.admission_waits == waits && strangers->waiting);
    close_public();
}

/* How long a reader's pages take beside the greedy, in percent of their time alone. */
static nanos slowdown_by_greedy_at(uint64_t addresses)
{
    open_public((struct route){20 * MILLISECOND, 1000}, 8192);
    far.host_cells = 4;
    struct client *reader = join_public(1, WINDOW_MAX);
    nanos alone = time_pages(reader);

    join_greedy(GREEDY, addresses, WINDOW_MAX, SID_FILE);
    CHECK(admission_holder(&far.service.public_admission, 1000)->granted ==
          MIN(TAG_RESERVATIONS_MAX, COUNT_OF(calls) / addresses));
    nanos percent = 100 * time_pages(reader) / alone;

    close_public();
    return percent;
}

static void test_many_tunnels_from_one_address_get_one_share_of_a_busy_host(void)
{
    CHECK(slowdown_by_greedy_at(1) < 150);
    CHECK(slowdown_by_greedy_at(GREEDY) > 300);
}

static void test_one_address_leaves_turns_at_the_guest_to_others(void)
{
    const struct run run = {50 * MILLISECOND, 4, 1000};

    open_public((struct route){20 * MILLISECOND, 1000}, 512);
    service_set_plan(&far.service, &(struct schedule){.runs = &run, .run_count = 1}, 1,
                     &(struct site_plan){.concurrency = 4}, 0);
    struct client *reader = join_public(1, WINDOW_MAX);
    nanos alone = time_pages(reader);

    join_greedy(20, 1, WINDOW_MAX, SID_PAGE);
    CHECK(far.service.turns.count == 2);
    CHECK(time_pages(reader) <= alone + REQUEST_TICK && far.service.public_admission.waiting);
    close_public();
}

static void test_a_tunnel_over_its_cap_waits_and_loses_nothing(void)
{
    size_t done = 0, most = 0;

    open_public((struct route){20 * MILLISECOND, 100}, 512);
    struct client *tabs = join_public(1, WINDOW_MAX);

    for (size_t i = 0; i < CLIENT_EXCHANGES_MAX; i++)
        far_call(&far, tabs, &calls[i], SID_PAGE);
    while (done < CLIENT_EXCHANGES_MAX) {
        far_step(&far);
        if (!TAILQ_EMPTY(&far.service.live))
            most = MAX(most, TAILQ_FIRST(&far.service.live)->holder->granted);
        for (struct call *call; (call = client_take_done(tabs)); done++)
            CHECK(call->verdict == VERDICT_OK);
    }
    CHECK(most == TUNNEL_RESERVATIONS_MAX);
    close_public();
}

static void test_a_page_passes_its_readers_own_downloads(void)
{
    open_public((struct route){80 * MILLISECOND, 2}, 512);
    struct client *reader = join_public(1, WINDOW_MAX);

    for (size_t i = 0; i < 6; i++)
        far_call(&far, reader, &calls[i], i % 2 ? SID_FILE : SID_HUGE);
    far_run(&far, 2 * SECOND);
    CHECK(!TAILQ_EMPTY(&TAILQ_FIRST(&far.service.live)->quota.deferred));
    CHECK(far_fetch(&far, reader, SID_PAGE) < 2 * SECOND);
    close_public();
}

/* With a window of one cell, the round trip sets the rate: 6 kB/s, and then 2.5 kB/s. */
static void test_a_slow_line_keeps_its_download_and_slower_acknowledgements_lose_theirs(void)
{
    open_public((struct route){200 * MILLISECOND, 20}, 512);
    struct client_options keyed = far_options(&far);

    keyed.window = 1;
    far_call(&far, far_join(&far, keyed), &calls[0], SID_FILE);
    far_call(&far, join_public(1, 1), &calls[1], SID_FILE);
    far_run(&far, PROGRESS_GRACE + 15 * SECOND);
    CHECK(far.service.public_admission.held);

    far.route.rtt = 500 * MILLISECOND;
    far_run(&far, 2 * PROGRESS_GRACE);
    CHECK(!far.service.public_admission.held && far.service.admission.held);
    CHECK(client_take_done(&far.clients[1]) && calls[1].verdict == VERDICT_TUNNEL_LOST);
    close_public();
}

static void test_a_download_outlasts_a_pause_of_half_a_minute(void)
{
    open_public((struct route){80 * MILLISECOND, 20}, 512);
    struct client *reader = join_public(1, WINDOW_MAX);

    far_call(&far, reader, &calls[0], SID_FILE);
    far_run(&far, SECOND);
    far.route.is_down = true;
    far_run(&far, 30 * SECOND);
    far.route.is_down = false;
    CHECK(far_await(&far, reader) == VERDICT_OK && reader->tunnels == 1);
    close_public();
}

static void test_a_public_tunnel_moves_only_to_where_it_has_knocked(void)
{
    open_public((struct route){20 * MILLISECOND, 20}, 512);
    struct client *reader = join_public(1, WINDOW_MAX);
    struct credentials credentials = reader->options.credentials;

    far_call(&far, reader, &calls[0], SID_FILE);
    far_run(&far, 200 * MILLISECOND);
    const struct path *path = &TAILQ_FIRST(&far.service.live)->tunnel.path;

    far.ports[0] += FAR_CLIENTS;
    far_call(&far, reader, &calls[1], SID_PAGE);
    far_run(&far, 500 * MILLISECOND);
    CHECK(path->peer.port == 0 && !path->token && far.server.refused);

    client_redial(reader, &credentials, far.now);
    CHECK(far_await(&far, reader) == VERDICT_OK);
    CHECK(far_await(&far, reader) == VERDICT_OK);
    CHECK(path->peer.port == FAR_CLIENTS && reader->tunnels == 1);
    close_public();
}

static void test_closing_ends_only_public_tunnels_and_a_revocation_spares_them(void)
{
    open_public((struct route){20 * MILLISECOND, 20}, 512);
    far_fetch(&far, join_public(1, WINDOW_MAX), SID_PAGE);
    service_revoke(&far.service, &(struct keyring){0}, far.now);
    far_fetch(&far, far_join(&far, far_options(&far)), SID_PAGE);
    CHECK(service_live_count(&far.service) == 2);
    service_set_public(&far.service, NULL, far.now);
    CHECK(admission_is_empty(&far.service.public_admission) && far.service.admission.has.live == 1);
    close_public();
}

static void test_public_knocks_push_out_no_key_holder(void)
{
    open_public((struct route){20 * MILLISECOND, 20}, 512);
    far_knock_silently(&far, &(struct client_key){0}, 0);
    const struct caller *keyed = TAILQ_FIRST(&far.service.pending);

    for (uint64_t tag = 0; tag < 1100; tag++) {
        far_knock_silently(&far, &public_key, tag);
        if (tag % 100 == 0)
            far_run(&far, WELCOME_DELAY);
    }
    CHECK(TAILQ_FIRST(&far.service.pending) == keyed);
    CHECK(far.service.public_admission.has.pending == 1024);
    close_public();
}

static void test_a_client_that_recalls_its_terms_is_silent_until_it_calls(void)
{
    open_public((struct route){20 * MILLISECOND, 20}, 512);
    struct client *earlier_visit = join_public(1, WINDOW_MAX);

    far_fetch(&far, earlier_visit, SID_PAGE);
    struct welcome terms = earlier_visit->terms, damaged = terms;
    struct client *reader = join_public(1, WINDOW_MAX);

    damaged.label[0] = '/';
    CHECK(!client_recall(reader, &damaged) && !client_knows_terms(reader));
    CHECK(client_recall(reader, &terms) && client_knows_terms(reader));
    far_run(&far, SECOND);
    CHECK(service_live_count(&far.service) == 1 && TAILQ_EMPTY(&far.service.pending));
    far_fetch(&far, reader, SID_PAGE);
    close_public();
}

static void test_a_browser_that_acknowledges_in_bursts_keeps_its_rate(void)
{
    open_public((struct route){MILLISECOND, 200, .queue = SECOND}, 512);
    struct client *browser = join_public(1, WINDOW_MAX),
                  *program = far_join(&far, far_options(&far));
    nanos steady = far_fetch(&far, browser, SID_HUGE);

    far_fetch(&far, program, SID_PAGE);
    far.route.stall = 15 * MILLISECOND;
    CHECK(far_fetch(&far, browser, SID_HUGE) < steady * 3 / 2);
    CHECK(far_fetch(&far, program, SID_HUGE) > steady * 3 / 2);
    close_public();
}

int main(void)
{
    test_a_browser_that_acknowledges_in_bursts_keeps_its_rate();
    test_strangers_at_many_addresses_leave_half_to_key_holders();
    test_many_tunnels_from_one_address_get_one_share_of_a_busy_host();
    test_one_address_leaves_turns_at_the_guest_to_others();
    test_a_tunnel_over_its_cap_waits_and_loses_nothing();
    test_a_page_passes_its_readers_own_downloads();
    test_a_slow_line_keeps_its_download_and_slower_acknowledgements_lose_theirs();
    test_a_download_outlasts_a_pause_of_half_a_minute();
    test_a_public_tunnel_moves_only_to_where_it_has_knocked();
    test_closing_ends_only_public_tunnels_and_a_revocation_spares_them();
    test_public_knocks_push_out_no_key_holder();
    test_a_client_that_recalls_its_terms_is_silent_until_it_calls();
}
