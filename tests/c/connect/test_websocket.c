/* What the client's end of a WebSocket makes of a gateway's bytes, good and bad. */
#include "connect/upgrade.h"
#include "http/parcel.h"

#define BYTES(text) text, sizeof(text) - 1

static struct websocket websocket;
static struct error error;

/* One byte at a time, as TCP may give them. */
static bool feed(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        buffer_append(&websocket.in, bytes + i, 1);
        if (!websocket_read(&websocket, &error))
            return false;
    }
    return true;
}

static bool next_is(const char *text)
{
    struct datagram datagram;
    bool is_same = websocket_peek(&websocket, &datagram) && datagram.size == strlen(text) &&
                   memcmp(datagram.data, text, datagram.size) == 0;

    websocket_drop(&websocket);
    return is_same;
}

static void test_datagrams_come_out_of_fragments_between_other_messages(void)
{
    open_websocket(&websocket);
    CHECK(feed(BYTES("\x81\2{}"
                     "\2\3\2\0x"
                     "\x89\1p")));
    CHECK(!websocket_peek(&websocket, &(struct datagram){0}));
    CHECK(websocket.out.size == 7 && buffer_data(&websocket.out)[0] == 0x8a); /* a pong */
    CHECK(feed(BYTES("\x80\4y\1\0z")));
    CHECK(next_is("xy") && next_is("z") && !websocket_peek(&websocket, &(struct datagram){0}));
    websocket_free(&websocket);
}

static void check_refused(const char *bytes, size_t size, const char *cause)
{
    CHECK(!feed(bytes, size) && strstr(error.text, cause));
    websocket_free(&websocket);
}

static void test_an_answer_that_is_no_upgrade_is_named(void)
{
    static const char *const cases[][2] = {
        {"SSH-2.0-server\r\n", "not answer in HTTP"},
        {"HTTP/1.1 403 Forbidden\r\nContent-Length: 99\r\n\r\n", "status 403"},
        {"HTTP/1.1 101 -\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
         "Sec-WebSocket-Accept: AAAAAAAAAAAAAAAAAAAAAAAAAAA=\r\n\r\n",
         "not a WebSocket's"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start_websocket(&websocket);
        check_refused(cases[i][0], strlen(cases[i][0]), cases[i][1]);
    }
}

static void test_a_bad_message_or_a_close_ends_it(void)
{
    static const struct {
        const char *bytes;
        size_t size;
        const char *cause;
    } cases[] = {
        {BYTES("\x82\3\2\0x"), "not a parcel"},               /* a datagram is cut short */
        {BYTES("\x82\x7f\0\0\0\0\0\1\0\1x"), "not a parcel"}, /* one byte past the limit */
        {BYTES("\xc2\3\1\0x"), "not a parcel"},               /* compressed */
        {BYTES("\x88\2\x0f\xa3"), "reached one of its limits"},
        {BYTES("\x88\2\x03\xe9"), "code 1001"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        open_websocket(&websocket);
        check_refused(cases[i].bytes, cases[i].size, cases[i].cause);
    }
}

static void test_a_large_batch_is_split_between_datagrams(void)
{
    enum {
        CELL = CELL_SIZE_DEFAULT,
        FRAMED = PARCEL_PREFIX_SIZE + CELL,
        HEAD = 8
    };
    static uint8_t cells[60 * CELL];
    struct train train = {.data = cells, .size = CELL, .count = 60};

    open_websocket(&websocket);
    websocket_send(&websocket, &(struct batch){.trains = &train, .train_count = 1});
    const uint8_t *first = buffer_data(&websocket.out), *second = first + HEAD + 53 * FRAMED;

    CHECK(websocket.out.size == 2 * HEAD + 60 * FRAMED);
    CHECK(first[0] == 0x82 && (first[2] << 8 | first[3]) == 53 * FRAMED);
    CHECK(second[0] == 0x82 && (second[2] << 8 | second[3]) == 7 * FRAMED);
    websocket_free(&websocket);
}

int main(void)
{
    test_datagrams_come_out_of_fragments_between_other_messages();
    test_an_answer_that_is_no_upgrade_is_named();
    test_a_bad_message_or_a_close_ends_it();
    test_a_large_batch_is_split_between_datagrams();
    return 0;
}
