/* A client whose host leaves or dies, on simulated time. */
#include "far.h"
#include "pair.h"
#include "tunnel/buffer.h"

static void notify(struct client *client, uint32_t index, nanos now)
{
    uint8_t notice[ACK_SIZE] = {0};

    header_write(notice, &(struct header){.type = TYPE_MOVE, .index = index});
    client_receive(client, &(struct datagram){notice, sizeof notice, {}, now});
}

static struct client *join(struct far *far)
{
    far_open(far, (struct route){.rtt = 20 * MILLISECOND, .mbit = 20}, &default_settings);
    struct client *client = far_join(far, far_options(far));

    far_fetch(far, client, SID_PAGE);
    return client;
}

static void test_an_idle_client_moves_at_once_and_only_for_its_own_tunnel(void)
{
    static struct far far;
    struct client *client = join(&far);
    uint32_t old = client->tunnel.index;

    for (int i = 0; i < 2; i++) {
        notify(client, old + 1, far.now);
        far_run(&far, 100 * MILLISECOND);
        CHECK(client->tunnels == 1 + (uint32_t)i);
        notify(client, old, far.now);
        far_run(&far, 100 * MILLISECOND);
        CHECK(client->tunnels == 2);
    }
    far_fetch(&far, client, SID_PAGE);
    far_close(&far);
}

static void test_a_client_that_is_never_idle_moves_and_loses_no_call(void)
{
    static struct far far;
    struct client *client = join(&far);
    struct call calls[3], *call;
    int done = 0;

    for (size_t i = 0; i < COUNT_OF(calls); i++, far_run(&far, 10 * MILLISECOND))
        far_call(&far, client, &calls[i], SID_PAGE);
    notify(client, client->tunnel.index, far.now);
    for (; done < 2 * (int)COUNT_OF(calls); far_step(&far)) {
        if (!(call = client_take_done(client)))
            continue;
        CHECK(call->verdict == VERDICT_OK);
        CHECK(client->tunnels == (done < (int)COUNT_OF(calls) ? 1 : 2));
        call_free(call);
        if (done++ < (int)COUNT_OF(calls))
            far_call(&far, client, call, SID_PAGE);
    }
    far_close(&far);
}

static void test_a_download_ends_on_the_old_tunnel_and_holds_pages_only_briefly(void)
{
    static struct far far;
    struct client *client = join(&far);
    struct call download, page;

    far_call(&far, client, &download, SID_HUGE);
    notify(client, client->tunnel.index, far.now);
    far_call(&far, client, &page, SID_PAGE);
    CHECK(!page.exchange && client_deadline(client) <= download.anchor + MOVE_PATIENCE);
    CHECK(far_await(&far, client) == VERDICT_OK && page.anchor == download.anchor + MOVE_PATIENCE);
    CHECK(far_fetch(&far, client, SID_PAGE) < SECOND && client->tunnels == 1);
    CHECK(far_await(&far, client) == VERDICT_OK);
    far_fetch(&far, client, SID_PAGE);
    CHECK(client->tunnels == 2);
    far_close(&far);
}

static void test_a_client_acknowledges_its_last_cell_before_it_moves(void)
{
    static struct far far;
    struct client *client = join(&far);
    struct call call;
    nanos owed = NEVER;

    far_call(&far, client, &call, SID_PAGE);
    notify(client, client->tunnel.index, far.now);
    CHECK(far_await(&far, client) == VERDICT_OK && client->knocks == 1);
    for (; client->knocks == 1; far_step(&far))
        owed = client->tunnel.ack_due;
    CHECK(owed == NEVER);
    far_close(&far);
}

static void test_a_session_ignores_a_notice(void)
{
    struct settings settings = pair_settings(1);
    struct pair pair;

    pair_open(&pair, &settings);
    notify(&pair.client, pair.client.tunnel.index, pair.now);
    pair_run(&pair, 100);
    CHECK(pair.client.connected && pair.client.knocks == 1);
    pair_close(&pair);
}

static void test_every_knock_of_a_client_has_its_lot(void)
{
    static struct far far;
    struct client *client = join(&far);
    struct call call;

    far.route.is_down = true;
    far_call(&far, client, &call, SID_PAGE);
    far_run(&far, 5 * SECOND);
    const uint8_t *end = client->knocker.datagrams + CELL_SIZE_DEFAULT - STAMP_SIZE;

    CHECK(client->lot && end[0] == client->lot && end[CELL_SIZE_MIN] == client->lot);
    far_close(&far);
    call_free(&call);
}

/* Everything here is secret. */
struct secrets {
    size_t request_size, response_size;
    enum verdict verdict;
    nanos guest_delay;
};

static void play_guest(struct pair *pair, const struct secrets *secrets)
{
    struct exchange *exchange = TAILQ_FIRST(&pair->service.to_hand);

    if (!exchange || pair->now < exchange->anchor + secrets->guest_delay)
        return;
    uint8_t *to = exchange_append(exchange, secrets->response_size);

    if (to)
        memset(to, 'x', secrets->response_size);
    exchange_end(exchange, secrets->verdict);
    exchange_handed(exchange);
}

/* Calls go on through a drain and a host's death. The trace has the datagrams and the tunnels so
 * far, at each millisecond. The leaky client also leaves a host whose guest has failed it. */
static void trace_moves(struct buffer *trace, const struct secrets *secrets, bool is_leaky)
{
    static const uint8_t request[200], hashes[REQUEST_PREFIX_SIZE] = {1};
    struct settings settings = pair_settings(0);
    struct call call = {0};
    struct pair pair;

    pair_open_as(&pair, &settings, true);
    pair.service.has_guest = true;
    for (int step = 0; step < 1500; step++, pair_run(&pair, 1)) {
        bool is_done = client_take_done(&pair.client);

        if (step == 52 || (is_leaky && is_done && call.verdict == VERDICT_GUEST_FAILED))
            notify(&pair.client, pair.client.tunnel.index, pair.now);
        if (step == 150)
            service_set_public(&pair.service, &pair.key, pair.now);
        if (is_done || !step) {
            call_free(&call);
            client_call(&pair.client, &call, hashes, request, secrets->request_size, pair.now);
        }
        play_guest(&pair, secrets);
        buffer_print(trace, "%zu %zu %u,", pair.to_host, pair.from_host, pair.client.tunnels);
    }
    CHECK(is_leaky || pair.client.tunnels == 3);
    pair_close(&pair);
    call_free(&call);
}

static bool secrets_show(bool is_leaky)
{
    static const struct secrets each[] = {
        {10, 10},
        {200, 900},
        {0, 0},
        {10, 9000},
        {10, 10, VERDICT_GUEST_FAILED},
        {10, 10, VERDICT_OK, SECOND},
    };
    struct buffer first = {0};
    bool differ = false;

    trace_moves(&first, each, is_leaky);
    for (size_t i = 1; i < COUNT_OF(each); i++) {
        struct buffer other = {0};

        trace_moves(&other, &each[i], is_leaky);
        differ |= strcmp((char *)first.memory, (char *)other.memory) != 0;
        buffer_free(&other);
    }
    buffer_free(&first);
    return differ;
}

static void test_no_secret_decides_when_a_client_changes_its_tunnel(void)
{
    CHECK(!secrets_show(false) && secrets_show(true));
}

int main(void)
{
    test_an_idle_client_moves_at_once_and_only_for_its_own_tunnel();
    test_a_client_that_is_never_idle_moves_and_loses_no_call();
    test_a_download_ends_on_the_old_tunnel_and_holds_pages_only_briefly();
    test_a_client_acknowledges_its_last_cell_before_it_moves();
    test_a_session_ignores_a_notice();
    test_every_knock_of_a_client_has_its_lot();
    test_no_secret_decides_when_a_client_changes_its_tunnel();
}
