/* The tunnel on slow, lossy and broken paths, in simulated time. */
#include "tunnel/far.h"

static struct far far;

static struct client *open_with_client(struct route route)
{
    far_open(&far, route, &default_settings);
    struct client *client = far_join(&far, far_options(&far));

    while (!client->connected)
        far_step(&far);
    return client;
}

static nanos wire_time(uint32_t cells)
{
    return (nanos)cells * (CELL_SIZE_DEFAULT + IP_HEADERS) * 8000 / far.route.mbit;
}

static uint64_t resent_cells(void)
{
    return far.service.meter.out.resent / CELL_SIZE_DEFAULT;
}

static void test_random_loss_is_not_taken_for_congestion(void)
{
    for (nanos rtt = 20 * MILLISECOND; rtt <= 200 * MILLISECOND; rtt += 90 * MILLISECOND) {
        struct client *client = open_with_client((struct route){rtt, 20, .loss_odds = 100});

        CHECK(far_fetch(&far, client, SID_HUGE) < wire_time(HUGE_CELLS) * 11 / 10 + 6 * rtt);
        CHECK(far.acks < HUGE_CELLS / 6);
        far_close(&far);
    }
}

static void test_a_shallow_queue_is_not_flooded(void)
{
    struct route route = {80 * MILLISECOND, 20, .queue = 5 * MILLISECOND};
    struct client *client = open_with_client(route);

    CHECK(far_fetch(&far, client, SID_HUGE) < wire_time(HUGE_CELLS) * 5 / 4);
    CHECK(far.overflows < HUGE_CELLS / 15);
    far_close(&far);
}

static void test_a_deep_queue_is_not_filled(void)
{
    struct client *client = open_with_client((struct route){40 * MILLISECOND, 20, .queue = SECOND});

    far_fetch(&far, client, SID_HUGE);
    CHECK(far.longest_queue < 3 * far.route.rtt && !far.overflows);
    far_close(&far);
}

static void test_a_route_that_grows_longer_is_filled_again(void)
{
    struct client *client = open_with_client((struct route){20 * MILLISECOND, 20});

    far_fetch(&far, client, SID_FILE);
    far.route.rtt = 200 * MILLISECOND;
    CHECK(far_fetch(&far, client, SID_HUGE) < wire_time(HUGE_CELLS) * 3 / 2);
    far_close(&far);
}

static void test_a_path_that_grew_faster_while_idle_is_filled(void)
{
    struct client *client = open_with_client((struct route){80 * MILLISECOND, 2});

    far_fetch(&far, client, SID_FILE);
    far.route.mbit = 50;
    far_run(&far, 20 * SECOND);
    CHECK(far_fetch(&far, client, SID_HUGE) < wire_time(HUGE_CELLS) * 3 / 2);
    far_close(&far);
}

static void test_a_moment_of_loss_does_not_end_the_startup(void)
{
    for (nanos at = 40 * MILLISECOND; at < 80 * MILLISECOND; at += 5 * MILLISECOND) {
        struct client *client = open_with_client((struct route){80 * MILLISECOND, 100});
        struct call call;

        far_call(&far, client, &call, SID_FILE);
        far_run(&far, at);
        far.route.is_down = true;
        far_run(&far, 15 * MILLISECOND);
        far.route.is_down = false;
        nanos began = far.now;

        CHECK(far_await(&far, client) == VERDICT_OK && far.now - began < 3 * SECOND / 2);
        far_close(&far);
    }
}

static void test_reordering_is_learned(void)
{
    struct route route = {80 * MILLISECOND, 20, .reorder_odds = 20,
                          .reorder_delay = 25 * MILLISECOND, .queue = SECOND};
    struct client *client = open_with_client(route);

    far_fetch(&far, client, SID_FILE);
    uint64_t while_learning = resent_cells();

    far_fetch(&far, client, SID_FILE);
    CHECK(while_learning > 0 && resent_cells() - while_learning < FILE_CELLS / 20 / 10);
    far_close(&far);
}

static void test_a_new_tunnel_resumes_only_on_the_same_path(void)
{
    struct client *client = open_with_client((struct route){200 * MILLISECOND, 100});
    nanos cold = far_fetch(&far, client, SID_FILE);

    far_run(&far, 130 * SECOND);
    CHECK(far_fetch(&far, client, SID_FILE) < cold / 2 + far.route.rtt && client->tunnels == 2);

    far_run(&far, 130 * SECOND);
    far.route = (struct route){20 * MILLISECOND, 5};
    far_fetch(&far, client, SID_PAGE);
    CHECK(TAILQ_FIRST(&far.service.live)->tunnel.recovery.congestion.window <= 3 * WINDOW_INITIAL);
    far_close(&far);
}

static void test_a_lossy_path_gets_each_last_cell_twice_and_a_clean_one_does_not(void)
{
    struct client *client = open_with_client((struct route){20 * MILLISECOND, 20});

    far_fetch(&far, client, SID_PAGE);
    CHECK(resent_cells() == 0);
    far.route.loss_odds = 10;
    while (!resent_cells())
        far_fetch(&far, client, SID_PAGE);
    far.route.loss_odds = 0;
    far_run(&far, SECOND);
    uint64_t before = resent_cells();

    far_fetch(&far, client, SID_PAGE);
    far_run(&far, SECOND);
    CHECK(resent_cells() == before + 1);
    far_close(&far);
}

static void test_a_download_survives_an_outage_and_an_unanswered_request_does_not_wait_for_one(void)
{
    struct client *client = open_with_client((struct route){80 * MILLISECOND, 20});
    struct call call;

    far_call(&far, client, &call, SID_FILE);
    far_run(&far, SECOND);
    far.route.is_down = true;
    far_run(&far, 45 * SECOND);
    far.route.is_down = false;
    nanos back = far.now;

    CHECK(far_await(&far, client) == VERDICT_OK && client->tunnels == 1);
    CHECK(far.now - back < 2 * SECOND + wire_time(FILE_CELLS));

    far.route.is_down = true;
    far_call(&far, client, &call, SID_PAGE);
    back = far.now;
    CHECK(far_await(&far, client) == VERDICT_UNREACHABLE && far.now - back < 2 * KNOCK_TIMEOUT);
    far_close(&far);
}

static void test_the_first_request_after_a_sleep_succeeds(void)
{
    struct client *client = open_with_client((struct route){80 * MILLISECOND, 20});

    far_fetch(&far, client, SID_PAGE);
    far_run(&far, SECOND);
    far.client_count = 0;
    far_run(&far, 125 * SECOND);
    far.client_count = 1;
    CHECK(far_fetch(&far, client, SID_PAGE) < SECOND);

    /* The network goes first, so this time the client is knocking when it falls asleep. */
    struct call lost, next;

    far.route.is_down = true;
    far_call(&far, client, &lost, SID_PAGE);
    far_run(&far, 3 * SECOND);
    far.now += 125 * SECOND;
    far.route.is_down = false;
    far_call(&far, client, &next, SID_PAGE);
    CHECK(far_await(&far, client) == VERDICT_UNREACHABLE);
    CHECK(far_await(&far, client) == VERDICT_OK);
    far_close(&far);
}

static enum verdict fetch_with(struct client_options options)
{
    struct client *client = far_join(&far, options);
    struct call call;

    far_call(&far, client, &call, SID_PAGE);
    return far_await(&far, client);
}

static void test_a_pinned_client_takes_only_its_service(void)
{
    far_open(&far, (struct route){20 * MILLISECOND, 20}, &default_settings);
    struct client_options options = far_options(&far);

    options.credentials.is_pinned = true;
    CHECK(fetch_with(options) == VERDICT_WRONG_SERVICE && !service_live_count(&far.service));
    memcpy(options.credentials.service_key, far.service.identity.public_key, KEY_SIZE);
    options.suite = SUITE_CHACHA_POLY;
    CHECK(fetch_with(options) == VERDICT_OK);

    /* An impostor can show the service's public key, but cannot use it. */
    far.service.identity.secret[1] ^= 1;
    CHECK(fetch_with(options) == VERDICT_UNREACHABLE);
    far_close(&far);
}

static void test_a_short_knock_tells_the_causes_of_silence_apart(void)
{
    far_open(&far, (struct route){20 * MILLISECOND, 20, .mtu = 1200}, &default_settings);
    struct client_options options = far_options(&far);

    CHECK(fetch_with(options) == VERDICT_PATH_MTU);
    options.credentials.cell_size = 1000;
    CHECK(fetch_with(options) == VERDICT_WRONG_CELL_SIZE && TAILQ_EMPTY(&far.service.pending));
    far.route.is_down = true;
    CHECK(fetch_with(options) == VERDICT_UNREACHABLE);
    far_close(&far);
}

static void test_a_page_passes_downloads_that_are_larger_than_the_memory(void)
{
    struct settings settings = default_settings;
    struct call downloads[2];

    settings.memory_mb = 16;
    far_open(&far, (struct route){20 * MILLISECOND, 20}, &settings);
    struct client *slow = far_join(&far, far_options(&far));
    struct client *other = far_join(&far, far_options(&far));

    for (size_t i = 0; i < COUNT_OF(downloads); i++)
        far_call(&far, slow, &downloads[i], SID_HUGE);
    far_run(&far, SECOND);
    CHECK(far.service.admission.seat_taken && far.service.admission.waiting == 1);
    CHECK(far_fetch(&far, other, SID_PAGE) < SECOND / 2 &&
          far_fetch(&far, slow, SID_PAGE) < SECOND / 2);
    far_fetch(&far, other, SID_FILE);
    CHECK(!client_take_done(slow));
    CHECK(far_await(&far, slow) == VERDICT_OK);
    CHECK(far_await(&far, slow) == VERDICT_OK);
    far_close(&far);
}

static void test_one_key_cannot_push_out_the_tunnels_of_another(void)
{
    far_open(&far, (struct route){20 * MILLISECOND, 20}, &default_settings);
    const struct client_key modest = {.id = {1}}, greedy = {.id = {9}};

    far_knock_silently(&far, &modest, 0);
    const struct caller *first = TAILQ_FIRST(&far.service.pending);

    for (int i = 0; i < 600; i++)
        far_knock_silently(&far, &greedy, 0);
    CHECK(TAILQ_FIRST(&far.service.pending) == first && far.service.admission.has.pending == 512);

    /* Half of the live tunnels are all that one key gets. */
    struct holder *holder = TAILQ_NEXT(first, link)->holder;
    size_t welcomes = far.service.greetings.count;

    holder->has.live = far.service.admission.has.live = 32768;
    far_knock_silently(&far, &greedy, 0);
    CHECK(far.service.greetings.count == welcomes);
    far_knock_silently(&far, &modest, 0);
    CHECK(far.service.greetings.count == welcomes + 1);
    holder->has.live = far.service.admission.has.live = 0;
    far_close(&far);
}

int main(void)
{
    test_random_loss_is_not_taken_for_congestion();
    test_a_shallow_queue_is_not_flooded();
    test_a_deep_queue_is_not_filled();
    test_a_route_that_grows_longer_is_filled_again();
    test_a_path_that_grew_faster_while_idle_is_filled();
    test_a_moment_of_loss_does_not_end_the_startup();
    test_reordering_is_learned();
    test_a_new_tunnel_resumes_only_on_the_same_path();
    test_a_lossy_path_gets_each_last_cell_twice_and_a_clean_one_does_not();
    test_a_download_survives_an_outage_and_an_unanswered_request_does_not_wait_for_one();
    test_the_first_request_after_a_sleep_succeeds();
    test_a_pinned_client_takes_only_its_service();
    test_a_short_knock_tells_the_causes_of_silence_apart();
    test_a_page_passes_downloads_that_are_larger_than_the_memory();
    test_one_key_cannot_push_out_the_tunnels_of_another();
}
