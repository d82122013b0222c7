/* AES-256-GCM over datagrams, with a key that ratchets as the counter rises. */
#pragma once

#include "tunnel/wire.h"

#include <openssl/types.h>

enum {
    NONCE_SIZE = 12,
    /* Each key seals 2^22 datagrams: half of what RFC 9001 allows AES-GCM. */
    PHASE_SHIFT = 22,
};

struct aead {
    EVP_CIPHER_CTX *context;
};

void aead_init(struct aead *aead, const uint8_t key[KEY_SIZE]);
void aead_wipe(struct aead *aead);
/* Both work in place on `size` bytes, which the tag follows. */
void aead_seal(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size);
bool aead_open(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size);

/* One direction of a tunnel. The receiver also keeps the phase before, for cells that were sent
 * just ahead of a rekey and arrive after it. */
struct cipher {
    uint64_t phase;
    struct aead previous, current, next;
};

void cipher_init(struct cipher *cipher, const uint8_t key[KEY_SIZE]);
void cipher_wipe(struct cipher *cipher);
/* `datagram` starts with the header that holds `counter`. */
void cipher_seal(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size);
bool cipher_open(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size);

void random_bytes(void *to, size_t size);

/* For libcrypto calls that fail only when the library is broken or out of memory. */
static inline void crypto_check(int result)
{
    if (result != 1)
        abort();
}
