/* Sockets and release, on real loopback. */
#include "check.h"
#include "gpace/spool.h"
#include "hypace/release.h"
#include "io/clock.h"

#include <poll.h>

struct wire {
    struct udp sender, receiver;
    struct batch batch;
};

static void wire_open(struct wire *wire)
{
    struct address address;
    struct error error;

    CHECK(address_resolve(&address, "127.0.0.1:0", 0, &error));
    CHECK(udp_listen(&wire->receiver, &address, false, true, &error));
    address_of_socket(&address, wire->receiver.fd);
    CHECK(udp_connect(&wire->sender, &address, true, &error));
    batch_init(&wire->batch, 128);
}

static void wire_close(struct wire *wire)
{
    udp_close(&wire->sender);
    udp_close(&wire->receiver);
    batch_free(&wire->batch);
}

static void load(struct wire *wire, uint8_t count, nanos release)
{
    batch_reset(&wire->batch, release);
    for (uint8_t i = 0; i < count; i++)
        memset(batch_add(&wire->batch, &(struct peer){0}, CELL_SIZE_DEFAULT), i, CELL_SIZE_DEFAULT);
    udp_prepare(&wire->sender, &wire->batch);
}

/* Returns its stamp. */
static nanos expect_datagram(struct wire *wire, size_t size, uint8_t content)
{
    const struct datagram *datagram;

    while (!(datagram = udp_peek(&wire->receiver)))
        CHECK(poll(&(struct pollfd){wire->receiver.fd, POLLIN, 0}, 1, 30000) == 1);
    CHECK(datagram->size == size && datagram->data[0] == content);
    CHECK(datagram->data[size - 1] == content);
    nanos stamp = datagram->stamp;

    udp_drop(&wire->receiver);
    return stamp;
}

static void test_merged_and_oversized_datagrams_are_taken_apart(void)
{
    static const uint8_t huge[65000];
    struct wire wire;

    wire_open(&wire);
    CHECK(send(wire.sender.fd, huge, 0, 0) == 0 && send(wire.sender.fd, huge, sizeof huge, 0) > 0);
    load(&wire, 60, 0);
    CHECK(wire.sender.outbox.count == 2);
    udp_release(&wire.sender, &wire.batch);
    expect_datagram(&wire, sizeof huge, 0);
    for (uint8_t i = 0; i < 60; i++)
        expect_datagram(&wire, CELL_SIZE_DEFAULT, i);
    wire_close(&wire);
}

static void test_refused_gso_is_given_up_and_nothing_is_lost(void)
{
    struct wire wire;

    wire_open(&wire);
    /* The kernel refuses to segment for a socket without checksums. */
    CHECK(setsockopt(wire.sender.fd, SOL_SOCKET, SO_NO_CHECK, &(int){1}, sizeof(int)) == 0);
    for (int round = 0; round < 2; round++) {
        load(&wire, 60, 0);
        udp_release(&wire.sender, &wire.batch);
        CHECK(!wire.sender.gso);
        for (uint8_t i = 0; i < 60; i++)
            expect_datagram(&wire, CELL_SIZE_DEFAULT, i);
    }
    wire_close(&wire);
}

static void test_a_late_batch_waits_for_a_boundary_and_is_counted(void)
{
    nanos epoch = default_margins.epoch, missed = on_grid(clock_now(), epoch) - epoch;
    struct release release;
    struct wire wire;

    wire_open(&wire);
    release_init(&release, &default_margins, true);
    load(&wire, 1, missed);
    nanos left = release_batch(&release, &wire.sender, &wire.batch, missed);

    CHECK(left > missed && left % epoch == 0 && clock_now() >= left && release.late_batches == 1);
    expect_datagram(&wire, CELL_SIZE_DEFAULT, 0);
    wire_close(&wire);
}

static void test_the_lead_changes_only_on_the_second(void)
{
    struct release release;

    release_init(&release, &default_margins, true);
    release_review(&release, SECOND / 2);
    release.batches = release.late_batches = 10;
    release_review(&release, SECOND - 1);
    CHECK(release.margins.lead == default_margins.lead);
    release_review(&release, SECOND);
    CHECK(release.margins.lead > default_margins.lead);
    CHECK(release.margins.input_delay >= release.margins.lead);
    release_review(&release, 62 * SECOND);
    CHECK(release.margins.lead == default_margins.lead);
}

static void test_a_batch_shrinks_while_batches_are_late_and_then_recovers(void)
{
    struct release release;
    nanos now = 0;

    release_init(&release, &default_margins, true);
    for (; now < SECOND; now += MILLISECOND) {
        release.late_batches = ++release.batches;
        release_review(&release, now);
    }
    CHECK(release.margins.batch == default_margins.batch / 2);
    for (; now < 2 * SECOND; now += MILLISECOND)
        release_review(&release, now);
    CHECK(release.margins.batch == default_margins.batch);
}

static void test_a_response_past_the_memory_limit_is_spooled(void)
{
    uint8_t *data = memset(must(spool_resize(NULL, 10)), 7, 10);

    CHECK(setenv("TMPDIR", "/nonexistent", 1) == 0 && !spool_resize(data, 260 * MIB));
    CHECK(unsetenv("TMPDIR") == 0);
    data = must(spool_resize(data, 260 * MIB));
    CHECK(data[9] == 7 && data[260 * MIB - 1] == 0 && !spool_resize(data, 0));
}

int main(void)
{
    test_merged_and_oversized_datagrams_are_taken_apart();
    test_refused_gso_is_given_up_and_nothing_is_lost();
    test_a_late_batch_waits_for_a_boundary_and_is_counted();
    test_the_lead_changes_only_on_the_second();
    test_a_batch_shrinks_while_batches_are_late_and_then_recovers();
    test_a_response_past_the_memory_limit_is_spooled();
}
