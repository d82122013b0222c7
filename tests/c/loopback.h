/* Two UDP sockets on real loopback, and a batch to send between them. */
#pragma once

#include "check.h"
#include "io/udp.h"

#include <poll.h>

struct wire {
    struct udp sender, receiver;
    struct batch batch;
};

static inline void wire_open(struct wire *wire)
{
    struct address address;
    struct error error;

    CHECK(address_resolve(&address, "127.0.0.1:0", 0, &error));
    CHECK(udp_listen(&wire->receiver, &address, false, true, &error));
    address_of_socket(&address, wire->receiver.fd);
    CHECK(udp_connect(&wire->sender, &address, true, &error));
    batch_init(&wire->batch, 128);
}

static inline void wire_close(struct wire *wire)
{
    udp_close(&wire->sender);
    udp_close(&wire->receiver);
    batch_free(&wire->batch);
}

static inline void load(struct wire *wire, uint8_t count, nanos release)
{
    batch_reset(&wire->batch, release);
    for (uint8_t i = 0; i < count; i++)
        memset(batch_add(&wire->batch, &(struct peer){0}, CELL_SIZE_DEFAULT), i, CELL_SIZE_DEFAULT);
    udp_prepare(&wire->sender, &wire->batch);
}

/* Returns its stamp. */
static inline nanos expect_datagram(struct wire *wire, size_t size, uint8_t content)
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
