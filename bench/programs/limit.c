/* limit SECONDS [fastest]: a bare loop that seals cells and sends them with GSO, on one core. It
 * uses libcrypto, unless it is to use the fastest cipher there is. A thread on another core reads
 * them and does nothing more. Prints Gbit/s of cells. */
#include "io/clock.h"
#include "io/program.h"
#include "io/udp.h"
#include "tunnel/cipher.h"
#include "tunnel/ipsec_mb.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>

enum {
    CELLS_A_CALL = TRAIN_BYTES_MAX / CELL_SIZE_DEFAULT,
};

static void *discard(void *argument)
{
    struct udp *sink = argument;

    while (poll(&(struct pollfd){sink->fd, POLLIN, 0}, 1, 1000) > 0)
        while (udp_peek(sink))
            udp_drop(sink);
    return NULL;
}

static uint64_t send_until(struct udp *sender, nanos end)
{
    struct cipher cipher;
    struct batch batch;
    uint64_t counter = 0;

    cipher_init(&cipher, SUITE_AES_GCM, (uint8_t[KEY_SIZE]){0});
    batch_init(&batch, 2 * CELLS_A_CALL);
    while (clock_now() < end) {
        batch_reset(&batch, 0);
        for (int i = 0; i < CELLS_A_CALL; i++, counter++) {
            uint8_t *cell = batch_add(&batch, &(struct peer){0}, CELL_SIZE_DEFAULT);

            header_write(cell, &(struct header){.type = TYPE_CELL, .counter = counter});
            cipher_seal(&cipher, counter, cell, CELL_SIZE_DEFAULT);
        }
        udp_prepare(sender, &batch);
        udp_release(sender, &batch);
    }
    cipher_wipe(&cipher);
    batch_free(&batch);
    return counter;
}

int main(int argc, char **argv)
{
    static struct udp sender, sink;
    nanos length = option_number("SECONDS", argc > 1 ? argv[1] : "", 1, 600) * SECOND;
    struct address address;
    struct error error;
    pthread_t reader;

    if (argc > 2)
        ipsec_mb_load();
    if (!address_resolve(&address, "127.0.0.1:0", 0, &error) ||
        !udp_listen(&sink, &address, false, true, &error))
        die("%s", error.text);
    address_of_socket(&address, sink.fd);
    if (!udp_connect(&sender, &address, true, &error))
        die("%s", error.text);
    pthread_create(&reader, NULL, discard, &sink);
    uint64_t cells = send_until(&sender, clock_now() + length);

    printf("%.3f\n", (double)cells * CELL_SIZE_DEFAULT * 8 / (double)length);
    return EXIT_SUCCESS;
}
