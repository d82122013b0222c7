/* Every cryptographic primitive that the tunnel and the reader use. libcrypto.c supplies them on
 * Linux, and a build for another platform replaces that one file. A primitive that fails for any
 * cause but its input must stop the program. */
#pragma once

#include "tunnel/wire.h"

enum {
    NONCE_SIZE = 12,
    DIGEST_SIZE = 32,
};

/* A suite's cipher under one key. */
struct aead {
    void *context; /* NULL while it has no key */
    bool is_accelerated;
};

void aead_init(struct aead *aead, enum suite suite, const uint8_t key[KEY_SIZE]);
void aead_wipe(struct aead *aead);
/* Both work in place on `size` bytes, which the tag follows. */
void aead_seal(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size);
bool aead_open(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size);

/* Hashes `head` followed by `tail`. The digest may overwrite either. */
void sha256(uint8_t digest[DIGEST_SIZE], const void *head, size_t head_size, const void *tail,
            size_t tail_size);
/* HKDF with SHA-256 and no info, for `count` keys. */
void hkdf(const uint8_t salt[KEY_SIZE], const uint8_t *input, size_t input_size,
          uint8_t (*keys)[KEY_SIZE], size_t count);

void x25519_public(uint8_t public_key[KEY_SIZE], const uint8_t secret[KEY_SIZE]);
/* Fails for a remote key of small order. */
bool x25519_agree(uint8_t shared[KEY_SIZE], const uint8_t secret[KEY_SIZE],
                  const uint8_t remote[KEY_SIZE]);

void random_bytes(void *to, size_t size);
/* Takes the same time wherever the two differ. */
bool secret_equal(const void *a, const void *b, size_t size);
/* Writes zeros that the compiler cannot leave out. */
void secret_wipe(void *secret, size_t size);

static inline void secret_free(void *secret, size_t size)
{
    if (secret)
        secret_wipe(secret, size);
    free(secret);
}
