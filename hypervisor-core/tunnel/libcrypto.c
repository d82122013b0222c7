#include "tunnel/crypto.h"

#include "tunnel/ipsec_mb.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <openssl/rand.h>

/* For calls that fail only when the library is broken or out of memory. */
static void crypto_check(int result)
{
    if (result != 1)
        abort();
}

void aead_init(struct aead *aead, enum suite suite, const uint8_t key[KEY_SIZE])
{
    const EVP_CIPHER *cipher = suite == SUITE_AES_GCM ? EVP_aes_256_gcm() : EVP_chacha20_poly1305();

    if (suite == SUITE_AES_GCM && ipsec_mb) {
        *aead = (struct aead){ipsec_mb->expand(key), true};
        return;
    }
    *aead = (struct aead){must(EVP_CIPHER_CTX_new()), false};
    crypto_check(EVP_EncryptInit_ex(aead->context, cipher, NULL, key, NULL));
}

void aead_wipe(struct aead *aead)
{
    if (aead->is_accelerated)
        ipsec_mb->wipe(aead->context);
    else
        EVP_CIPHER_CTX_free(aead->context);
    *aead = (struct aead){0};
}

void aead_seal(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size)
{
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + size, TAG_SIZE),
        OSSL_PARAM_END,
    };
    int written;

    if (aead->is_accelerated) {
        ipsec_mb->crypt(aead->context, true, nonce, associated, associated_size, text, size,
                        text + size);
        return;
    }
    crypto_check(EVP_EncryptInit_ex2(aead->context, NULL, NULL, nonce, NULL));
    if (associated_size)
        crypto_check(
            EVP_EncryptUpdate(aead->context, NULL, &written, associated, (int)associated_size));
    crypto_check(EVP_EncryptUpdate(aead->context, text, &written, text, (int)size));
    crypto_check(EVP_EncryptFinal_ex(aead->context, text + size, &written));
    crypto_check(EVP_CIPHER_CTX_get_params(aead->context, tag));
}

bool aead_open(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size)
{
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + size, TAG_SIZE),
        OSSL_PARAM_END,
    };
    uint8_t expected[TAG_SIZE];
    int written;

    if (aead->is_accelerated) {
        ipsec_mb->crypt(aead->context, false, nonce, associated, associated_size, text, size,
                        expected);
        return secret_equal(expected, text + size, TAG_SIZE);
    }
    crypto_check(EVP_DecryptInit_ex2(aead->context, NULL, NULL, nonce, tag));
    if (associated_size)
        crypto_check(
            EVP_DecryptUpdate(aead->context, NULL, &written, associated, (int)associated_size));
    crypto_check(EVP_DecryptUpdate(aead->context, text, &written, text, (int)size));
    return EVP_DecryptFinal_ex(aead->context, text + size, &written) == 1;
}

void sha256(uint8_t digest[DIGEST_SIZE], const void *head, size_t head_size, const void *tail,
            size_t tail_size)
{
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());

    crypto_check(EVP_DigestInit(context, EVP_sha256()));
    crypto_check(EVP_DigestUpdate(context, head, head_size));
    crypto_check(EVP_DigestUpdate(context, tail, tail_size));
    crypto_check(EVP_DigestFinal(context, digest, NULL));
    EVP_MD_CTX_free(context);
}

void hkdf(const uint8_t salt[KEY_SIZE], const uint8_t *input, size_t input_size,
          uint8_t (*keys)[KEY_SIZE], size_t count)
{
    EVP_KDF *kdf = must(EVP_KDF_fetch(NULL, "HKDF", NULL));
    EVP_KDF_CTX *context = must(EVP_KDF_CTX_new(kdf));
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("digest", "SHA256", 0),
        OSSL_PARAM_construct_octet_string("salt", (void *)salt, KEY_SIZE),
        OSSL_PARAM_construct_octet_string("key", (void *)input, input_size),
        OSSL_PARAM_END,
    };

    crypto_check(EVP_KDF_derive(context, keys[0], count * KEY_SIZE, parameters));
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
}

static EVP_PKEY *private_key(const uint8_t secret[KEY_SIZE])
{
    return must(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, secret, KEY_SIZE));
}

void x25519_public(uint8_t public_key[KEY_SIZE], const uint8_t secret[KEY_SIZE])
{
    EVP_PKEY *own = private_key(secret);

    crypto_check(EVP_PKEY_get_raw_public_key(own, public_key, &(size_t){KEY_SIZE}));
    EVP_PKEY_free(own);
}

bool x25519_agree(uint8_t shared[KEY_SIZE], const uint8_t secret[KEY_SIZE],
                  const uint8_t remote[KEY_SIZE])
{
    EVP_PKEY *own = private_key(secret);
    EVP_PKEY *peer = must(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, remote, KEY_SIZE));
    EVP_PKEY_CTX *context = must(EVP_PKEY_CTX_new(own, NULL));
    bool agreed = EVP_PKEY_derive_init(context) == 1 &&
                  EVP_PKEY_derive_set_peer(context, peer) == 1 &&
                  EVP_PKEY_derive(context, shared, &(size_t){KEY_SIZE}) == 1;

    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(peer);
    EVP_PKEY_free(own);
    return agreed;
}

void random_bytes(void *to, size_t size)
{
    crypto_check(RAND_bytes(to, (int)size));
}

bool secret_equal(const void *a, const void *b, size_t size)
{
    return CRYPTO_memcmp(a, b, size) == 0;
}

void secret_wipe(void *secret, size_t size)
{
    OPENSSL_cleanse(secret, size);
}
