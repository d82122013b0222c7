/* A suite's cipher over datagrams, with a key that ratchets as the counter rises. */
#pragma once

#include "tunnel/crypto.h"

enum {
    /* Each key seals 2^22 datagrams: half of what RFC 9001 allows AES-GCM. */
    PHASE_SHIFT = 22,
};

/* One direction of a tunnel. The receiver also keeps the phase before, for cells that were sent
 * just ahead of a rekey and arrive after it. */
struct cipher {
    enum suite suite;
    uint64_t phase;
    struct aead previous, current, next;
};

void cipher_init(struct cipher *cipher, enum suite suite, const uint8_t key[KEY_SIZE]);
void cipher_wipe(struct cipher *cipher);
/* `datagram` starts with the header that holds `counter`. */
void cipher_seal(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size);
bool cipher_open(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size);
