/* Batches of datagrams through the kernel. */
#include "loopback.h"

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

int main(void)
{
    test_merged_and_oversized_datagrams_are_taken_apart();
    test_refused_gso_is_given_up_and_nothing_is_lost();
}
