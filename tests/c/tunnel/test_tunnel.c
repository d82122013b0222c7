/* What the simulation's seeded cases are too short, or too blind, to reach. */
#include "pair.h"

static struct exchange *start_exchange(struct pair *pair, struct call *call)
{
    pair->service.has_guest = true;
    pair_call(pair, call);
    while (TAILQ_EMPTY(&pair->service.to_hand))
        pair_run(pair, 1);
    return TAILQ_FIRST(&pair->service.to_hand);
}

static void call_succeeds(struct pair *pair)
{
    struct call call = {0};
    struct exchange *exchange = start_exchange(pair, &call);

    *exchange_append(exchange, 1) = 'x';
    outbound_end(&exchange->response, VERDICT_OK);
    pair_run(pair, 20);
    CHECK(client_take_done(&pair->client) == &call && call.verdict == VERDICT_OK);
    CHECK(call.body_size == 1 && call.body[0] == 'x');
    call_free(&call);
}

static uint8_t *sealed(struct cipher *cipher, uint64_t counter, uint8_t *datagram)
{
    memset(datagram, 0, ACK_SIZE);
    header_write(datagram, &(struct header){.type = TYPE_ACK, .counter = counter});
    cipher_seal(cipher, counter, datagram, ACK_SIZE);
    return datagram;
}

static void test_a_cell_from_before_a_rekey_opens_after_it(void)
{
    const uint64_t phase = 1 << PHASE_SHIFT;
    uint8_t datagrams[4][ACK_SIZE];
    struct cipher sender, receiver;

    cipher_init(&sender, SUITE_AES_GCM, (uint8_t[KEY_SIZE]){7});
    cipher_init(&receiver, SUITE_AES_GCM, (uint8_t[KEY_SIZE]){7});
    sealed(&sender, phase - 2, datagrams[0]);
    sealed(&sender, phase - 1, datagrams[1]);
    CHECK(cipher_open(&receiver, phase, sealed(&sender, phase, datagrams[2]), ACK_SIZE));
    CHECK(cipher_open(&receiver, phase - 1, datagrams[1], ACK_SIZE));

    /* A forgery does not move the receiver on, and two rekeys later the old key is gone. */
    CHECK(!cipher_open(&receiver, 2 * phase, datagrams[2], ACK_SIZE) && receiver.phase == 1);
    CHECK(cipher_open(&receiver, 2 * phase, sealed(&sender, 2 * phase, datagrams[3]), ACK_SIZE));
    CHECK(!cipher_open(&receiver, phase - 2, datagrams[0], ACK_SIZE));
    cipher_wipe(&sender);
    cipher_wipe(&receiver);
}

static void test_an_exchange_crosses_a_rekey_both_ways(void)
{
    struct pair pair;

    pair_open(&pair, &default_settings);
    struct tunnel *host = &TAILQ_FIRST(&pair.service.live)->tunnel;

    host->counter = pair.client.tunnel.counter = (1 << PHASE_SHIFT) - 3;
    call_succeeds(&pair);
    CHECK(host->opening.phase == 1 && pair.client.tunnel.opening.phase == 1);
    CHECK(pair.service.meter.out.resent == 0 && pair.service.meter.in.resent == 0);
    pair_close(&pair);
}

static void test_a_tunnel_ends_before_its_nonces_do(void)
{
    struct pair pair;

    pair_open(&pair, &default_settings);
    pair.client.tunnel.counter = COUNTER_LIMIT - 1;
    pair_run(&pair, 1);
    CHECK(!pair.client.connected);
    call_succeeds(&pair);
    CHECK(pair.client.tunnels == 2);
    pair_close(&pair);
}

static void test_padding_is_zeros_in_a_reused_buffer(void)
{
    uint8_t datagram[CELL_SIZE_DEFAULT];
    struct outbound message;
    struct cell cell;

    memset(datagram, 0xaa, sizeof datagram);
    outbound_init(&message, 1, 2000);
    memset(message.data, 0xbb, message.capacity);
    outbound_write(&message, "ab", 2);
    piece_write(&(struct piece){.message = &message, .length = 2}, datagram, sizeof datagram);
    CHECK(cell_read(&cell, datagram, sizeof datagram) && memcmp(cell.payload, "ab", 2) == 0);
    for (size_t i = cell.length; i < CELL_SIZE_DEFAULT - CELL_OVERHEAD; i++)
        CHECK(cell.payload[i] == 0);
    outbound_free(&message);
}

static void test_a_request_leaves_on_the_tick_and_anchors_its_response(void)
{
    struct call call = {0};
    struct pair pair;

    pair_open(&pair, &default_settings);
    pair_run(&pair, 1);
    struct exchange *exchange = start_exchange(&pair, &call);

    CHECK(pair.now == 4 * REQUEST_TICK && exchange->anchor == pair.now);
    pair_run(&pair, 4 + PAIR_CELLS - 1);
    CHECK(exchange->response.numbered == PAIR_CELLS - 1 && !client_take_done(&pair.client));
    pair_run(&pair, 1);
    CHECK(client_take_done(&pair.client) == &call && call.verdict == VERDICT_TOO_SLOW);
    call_free(&call);
    pair_close(&pair);
}

static void test_an_idle_tunnel_is_silent_and_then_gone(void)
{
    struct pair pair;

    pair_open(&pair, &default_settings);
    pair_run(&pair, 10); /* for the acknowledgement of its first ping */
    size_t datagrams = pair.to_host + pair.from_host;

    pair_run(&pair, 121000);
    CHECK(pair.to_host + pair.from_host == datagrams);
    CHECK(server_deadline(&pair.server) == NEVER && client_deadline(&pair.client) == NEVER);
    call_succeeds(&pair);
    pair_close(&pair);
}

static void test_a_closed_window_pauses_a_schedule(void)
{
    struct run run = {.offset = 10, .count = 3, .spacing_ns = 100};
    struct cursor cursor;

    cursor_init(&cursor, &(struct schedule){.runs = &run, .run_count = 1}, 1000);
    cursor_pause(&cursor, 0, 1005);
    CHECK(cursor_due(&cursor) == 1010);
    cursor_advance(&cursor);
    cursor_pause(&cursor, 1010, 5000);
    CHECK(cursor_due(&cursor) == 5000);
    cursor_advance(&cursor);
    CHECK(cursor_due(&cursor) == 5100);
    cursor_free(&cursor);
}

static void test_the_flight_stays_within_the_window_and_the_peers_buffer(void)
{
    struct congestion congestion;
    struct rtt rtt;

    congestion_init(&congestion, WINDOW_INITIAL + 5, MILLISECOND);
    struct departure first = congestion_sent(&congestion, 1);

    while (congestion_open(&congestion))
        congestion_sent(&congestion, 1);
    CHECK(congestion.in_flight == WINDOW_INITIAL);
    congestion_acked(&congestion, &first, WINDOW_INITIAL, MILLISECOND);
    while (congestion_open(&congestion))
        congestion_sent(&congestion, MILLISECOND);
    CHECK(congestion.window == 2 * WINDOW_INITIAL && congestion.in_flight == WINDOW_INITIAL + 5);
    rtt_init(&rtt);
    rtt_sample(&rtt, MICROSECOND, 0);
    CHECK(rtt_probe_delay(&rtt) >= 25 * MILLISECOND);
}

static void test_a_share_holds_against_a_flooding_neighbour(void)
{
    struct settings modest = default_settings, greedy = default_settings;
    struct pair pairs[2];

    modest.mode = greedy.mode = MODE_CONSTANT;
    modest.rate = modest.share = 5000;
    greedy.rate = 1000000;
    greedy.share = 1;
    pair_open(&pairs[0], &greedy);
    pair_open(&pairs[1], &modest);
    /* From here one server fills one batch for both, and every cell counts as acknowledged. */
    TAILQ_CONCAT(&pairs[0].server.services, &pairs[1].server.services, link);
    const struct outbound *session = &TAILQ_FIRST(&pairs[1].service.to_hand)->response;

    for (nanos now = 100 * MILLISECOND; now < SECOND; now += MILLISECOND) {
        for (size_t i = 0; i < 2; i++) {
            struct caller *caller = TAILQ_FIRST(&pairs[i].service.live);

            congestion_init(&caller->tunnel.recovery.congestion, 1000, MICROSECOND);
            caller->tunnel.recovery.congestion.window = 1000;
            caller_reschedule(caller);
        }
        batch_reset(&pairs[0].batch, now);
        server_fill(&pairs[0].server, &pairs[0].batch);
        CHECK(batch_full(&pairs[0].batch));
        CHECK(now < 500 * MILLISECOND || cursor_due(&session->cursor) > now);
    }
    TAILQ_REMOVE(&pairs[0].server.services, &pairs[1].service, link);
    TAILQ_INSERT_TAIL(&pairs[1].server.services, &pairs[1].service, link);
    pair_close(&pairs[0]);
    pair_close(&pairs[1]);
}

int main(void)
{
    test_a_cell_from_before_a_rekey_opens_after_it();
    test_an_exchange_crosses_a_rekey_both_ways();
    test_a_tunnel_ends_before_its_nonces_do();
    test_padding_is_zeros_in_a_reused_buffer();
    test_a_request_leaves_on_the_tick_and_anchors_its_response();
    test_an_idle_tunnel_is_silent_and_then_gone();
    test_a_closed_window_pauses_a_schedule();
    test_the_flight_stays_within_the_window_and_the_peers_buffer();
    test_a_share_holds_against_a_flooding_neighbour();
}
