/* tunnel/crypto.h, from libsodium. Only ChaCha20-Poly1305 is offered: WebAssembly has no AES
 * instructions, and AES from tables does not run in constant time. */
#include "browser/script.h"
#include "tunnel/crypto.h"

#include <sodium/crypto_aead_chacha20poly1305.h>
#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/crypto_scalarmult_curve25519.h>
#include <sodium/utils.h>

void aead_init(struct aead *aead, enum suite suite, const uint8_t key[KEY_SIZE])
{
    if (suite != SUITE_CHACHA_POLY)
        abort();
    *aead = (struct aead){.context = duplicate(key, KEY_SIZE)};
}

void aead_wipe(struct aead *aead)
{
    secret_free(aead->context, KEY_SIZE);
    *aead = (struct aead){0};
}

void aead_seal(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size)
{
    crypto_aead_chacha20poly1305_ietf_encrypt_detached(text, text + size, NULL, text, size,
                                                       associated, associated_size, NULL, nonce,
                                                       aead->context);
}

bool aead_open(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size)
{
    return crypto_aead_chacha20poly1305_ietf_decrypt_detached(text, NULL, text, size, text + size,
                                                              associated, associated_size, nonce,
                                                              aead->context) == 0;
}

void sha256(uint8_t digest[DIGEST_SIZE], const void *head, size_t head_size, const void *tail,
            size_t tail_size)
{
    crypto_hash_sha256_state state;

    crypto_hash_sha256_init(&state);
    crypto_hash_sha256_update(&state, head, head_size);
    crypto_hash_sha256_update(&state, tail, tail_size);
    crypto_hash_sha256_final(&state, digest);
}

/* Debian's libsodium has HMAC but no HKDF, so this is RFC 5869's chain of HMACs. */
void hkdf(const uint8_t salt[KEY_SIZE], const uint8_t *input, size_t input_size,
          uint8_t (*keys)[KEY_SIZE], size_t count)
{
    uint8_t extracted[KEY_SIZE], block[KEY_SIZE + 1];

    crypto_auth_hmacsha256(extracted, input, input_size, salt);
    for (size_t i = 0; i < count; i++) {
        size_t size = i ? KEY_SIZE : 0;

        block[size] = (uint8_t)(i + 1);
        crypto_auth_hmacsha256(keys[i], block, size + 1, extracted);
        memcpy(block, keys[i], KEY_SIZE);
    }
    secret_wipe(extracted, sizeof extracted);
    secret_wipe(block, sizeof block);
}

bool x25519_agree(uint8_t shared[KEY_SIZE], const uint8_t secret[KEY_SIZE],
                  const uint8_t remote[KEY_SIZE])
{
    return crypto_scalarmult_curve25519(shared, secret, remote) == 0;
}

void x25519_public(uint8_t public_key[KEY_SIZE], const uint8_t secret[KEY_SIZE])
{
    static const uint8_t base_point[KEY_SIZE] = {9};

    if (!x25519_agree(public_key, secret, base_point))
        abort();
}

void random_bytes(void *to, size_t size)
{
    script_random(to, size);
}

bool secret_equal(const void *a, const void *b, size_t size)
{
    return sodium_memcmp(a, b, size) == 0;
}

void secret_wipe(void *secret, size_t size)
{
    sodium_memzero(secret, size);
}
