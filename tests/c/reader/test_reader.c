/* A reader in a home that has no sockets and no clock, against the host's real core. The home wakes
 * only when a datagram arrives or it was told to, as reader.h describes. */
#include "pair.h"
#include "reader/conversation.h"
#include "reader/reader.h"

#define GET_HEAD "GET /a HTTP/1.1\r\nHost: wiki.example\r\n"
#define GET GET_HEAD "\r\n"
#define HEARD GET_HEAD "Evenwire: file ????????????????????????????????\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"

enum {
    HOME_PORT = 1,
};

struct home {
    struct pair host;
    const char *response; /* what the guest answers to every request */
    struct buffer heard;  /* the requests that it got */

    struct driver driver;
    struct reader reader;
    struct conversation *conversation;
    struct fifo arrived;
    nanos wake;
    struct buffer wire; /* the time and size of each datagram that the home sent */
};

static void send_batch(struct home *home, const struct batch *batch)
{
    CHECK(batch->release == home->host.now);
    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++)
        for (size_t i = 0; i < train->count; i++) {
            buffer_print(&home->wire, "%lld:%zu ", (long long)batch->release, train->size);
            pair_to_host(&home->host, train->data + i * train->size, train->size, HOME_PORT);
        }
    driver_sent(&home->driver);
}

static void wake(struct home *home)
{
    nanos now = home->host.now;

    reader_send_due(&home->reader, now);
    if (driver_due(&home->driver, now))
        send_batch(home, driver_due(&home->driver, now));
    for (; home->arrived.count; fifo_pop(&home->arrived)) {
        struct datagram *datagram = fifo_at(&home->arrived, 0);

        if (!driver_receive(&home->driver, datagram, now))
            break;
        free(datagram->data);
    }
    home->wake = driver_advance(&home->driver, now);
    for (void *owner; (owner = reader_take_answered(&home->reader, now));) {
        CHECK(owner == home);
        /* The host frees an exchange at its last acknowledgement, so that one has left already. */
        CHECK(home->host.service.exchanges.count == 0);
    }
    home->wake = earlier(home->wake, reader_deadline(&home->reader));
}

static void run_guest(struct home *home)
{
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&home->host.service.to_hand));) {
        size_t size, length = strlen(home->response);
        const uint8_t *request = exchange_request(exchange, &size);
        uint8_t *to = exchange_append(exchange, length);

        buffer_append(&home->heard, request, size);
        if (to)
            memcpy(to, home->response, length);
        outbound_end(&exchange->response, VERDICT_OK);
        exchange_handed(exchange);
    }
}

static void run_host(struct home *home)
{
    struct batch *batch = &home->host.batch;

    run_guest(home);
    batch_reset(batch, home->host.now);
    server_fill(&home->host.server, batch);
    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++)
        for (size_t i = 0; train->peer.port == HOME_PORT && i < train->count; i++) {
            *(struct datagram *)fifo_push(&home->arrived) = (struct datagram){
                .data = duplicate(train->data + i * train->size, train->size),
                .size = train->size,
                .stamp = home->host.now,
            };
            home->wake = home->host.now;
        }
}

static void run(struct home *home)
{
    wake(home);
    for (nanos end = home->host.now + 50 * MILLISECOND; home->host.now < end;) {
        home->host.now += ACK_GRID / 2;
        if (home->host.now % MILLISECOND == 0)
            run_host(home);
        if (home->wake <= home->host.now)
            wake(home);
    }
}

static const char *refuse_host(const void *own, const char *host)
{
    return strcmp(host, own) == 0 ? NULL : "Not here.";
}

static void home_open(struct home *home, const char *response)
{
    struct settings settings = pair_settings(0);
    struct client_options client = {
        .credentials.cell_size = settings.cell_size,
        .window = WINDOW_MAX,
        .input_delay = ACK_GRID,
        .spool = heap_resize,
    };

    *home = (struct home){.response = response, .arrived = FIFO_OF(struct datagram)};
    pair_open(&home->host, &settings);
    home->host.service.has_guest = true;
    driver_init(&home->driver, &client, home->host.now);
    reader_init(&home->reader, &home->driver,
                &(struct reader_options){refuse_host, "wiki.example"});
    run(home);
    CHECK(home->driver.client.connected);
    home->conversation = conversation_new(&home->reader, home);
}

static void home_close(struct home *home)
{
    driver_stop(&home->driver);
    reader_free(&home->reader, home->host.now);
    conversation_free(home->conversation);
    CHECK(!home->arrived.count);
    fifo_clear(&home->arrived);
    buffer_free(&home->heard);
    buffer_free(&home->wire);
    pair_close(&home->host);
}

static bool is_in(const struct home *home, enum phase phase)
{
    return conversation_phase(home->conversation) == phase;
}

/* A question mark in `text` stands for any byte. */
static bool holds(const struct buffer *buffer, const char *text)
{
    bool same = buffer->size == strlen(text);

    for (size_t i = 0; same && i < buffer->size; i++)
        same = text[i] == '?' || buffer_data(buffer)[i] == (uint8_t)text[i];
    return same;
}

static void ask(struct home *home, const char *text)
{
    conversation_receive(home->conversation, (const uint8_t *)text, strlen(text), home->host.now);
}

/* Takes the whole output, a byte at a time. */
static bool output_starts(struct home *home, const char *start)
{
    size_t size;

    CHECK(is_in(home, PHASE_WRITING));
    const uint8_t *output = conversation_output(home->conversation, &size);
    bool starts = size >= strlen(start) && memcmp(output, start, strlen(start)) == 0;

    while (size--)
        conversation_sent(home->conversation, 1, home->host.now);
    return starts;
}

static void test_requests_cut_anywhere_are_answered_in_order(void)
{
    struct home home;

    home_open(&home, OK);
    for (const char *byte = GET GET; *byte; byte++)
        ask(&home, (char[]){*byte, '\0'});
    for (int i = 0; i < 2; i++) {
        CHECK(is_in(&home, PHASE_WAITING));
        run(&home);
        CHECK(holds(&home.heard, i ? HEARD HEARD : HEARD) && output_starts(&home, OK));
    }
    CHECK(is_in(&home, PHASE_READING));
    home_close(&home);
}

static void test_a_body_is_invited_once(void)
{
    struct home home;

    home_open(&home, OK);
    ask(&home, "PUT /a HTTP/1.1\r\nHost: wiki.example\r\nExpect: 100-continue\r\nContent-Length: "
               "2\r\n\r\n");
    CHECK(output_starts(&home, "HTTP/1.1 100 Continue\r\n\r\n"));
    ask(&home, "a");
    CHECK(is_in(&home, PHASE_READING));
    ask(&home, "b");
    run(&home);
    CHECK(output_starts(&home, OK) && home.host.service.meter.exchanges == 1);
    home_close(&home);
}

static void test_a_refused_request_sends_nothing(void)
{
    static const char *const cases[][2] = {
        {"\x16\x03\x01", "HTTP/1.1 400 not-http"},
        {"GET / HTTP/1.1\r\nHost: other.example\r\n\r\n", "HTTP/1.1 421 foreign-host"},
        {"PUT / HTTP/1.1\r\nContent-Length: 999\r\n\r\n", "HTTP/1.1 413 "},
        {"GET / HTTP/1.1\r\nUpgrade: websocket\r\n\r\n", "HTTP/1.1 501 needs-constant-mode"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct home home;

        home_open(&home, OK);
        size_t before = home.wire.size;

        ask(&home, cases[i][0]);
        CHECK(output_starts(&home, cases[i][1]) && is_in(&home, PHASE_ENDED));
        ask(&home, GET);
        run(&home);
        CHECK(home.wire.size == before && is_in(&home, PHASE_ENDED));
        home_close(&home);
    }
}

static void test_neither_an_overrun_nor_leaving_shows(void)
{
    static char too_large[PAIR_CELLS * CELL_SIZE_MIN];
    struct home plain, other;

    memset(too_large, 'x', sizeof too_large - 1);
    home_open(&plain, OK);
    home_open(&other, too_large);
    ask(&plain, GET);
    ask(&other, "GET /a/longer/name HTTP/1.1\r\nHost: wiki.example\r\nCookie: a=b\r\n\r\n");
    conversation_abandon(other.conversation);
    run(&plain);
    run(&other);
    CHECK(output_starts(&plain, OK) && output_starts(&other, "HTTP/1.1 502 too-large"));
    CHECK(holds(&other.wire, (const char *)buffer_data(&plain.wire)));
    home_close(&plain);
    home_close(&other);
}

static void test_a_reader_can_be_freed_in_the_middle_of_a_call(void)
{
    struct home home;

    home_open(&home, OK);
    ask(&home, GET);
    wake(&home);
    CHECK(home.driver.client.running_count == 1);
    home_close(&home);
}

int main(void)
{
    test_requests_cut_anywhere_are_answered_in_order();
    test_a_body_is_invited_once();
    test_a_refused_request_sends_nothing();
    test_neither_an_overrun_nor_leaving_shows();
    test_a_reader_can_be_freed_in_the_middle_of_a_call();
}
