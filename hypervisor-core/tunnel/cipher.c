#include "tunnel/cipher.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

void aead_init(struct aead *aead, const uint8_t key[KEY_SIZE])
{
    aead->context = must(EVP_CIPHER_CTX_new());
    crypto_check(EVP_EncryptInit_ex(aead->context, EVP_aes_256_gcm(), NULL, key, NULL));
}

void aead_wipe(struct aead *aead)
{
    EVP_CIPHER_CTX_free(aead->context);
    aead->context = NULL;
}

void aead_seal(struct aead *aead, const uint8_t nonce[NONCE_SIZE], const uint8_t *associated,
               size_t associated_size, uint8_t *text, size_t size)
{
    OSSL_PARAM tag[] = {
        OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, text + size, TAG_SIZE),
        OSSL_PARAM_END,
    };
    int written;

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
    int written;

    crypto_check(EVP_DecryptInit_ex2(aead->context, NULL, NULL, nonce, tag));
    if (associated_size)
        crypto_check(
            EVP_DecryptUpdate(aead->context, NULL, &written, associated, (int)associated_size));
    crypto_check(EVP_DecryptUpdate(aead->context, text, &written, text, (int)size));
    return EVP_DecryptFinal_ex(aead->context, text + size, &written) == 1;
}

void cipher_init(struct cipher *cipher, const uint8_t key[KEY_SIZE])
{
    *cipher = (struct cipher){0};
    aead_init(&cipher->current, key);
}

void cipher_wipe(struct cipher *cipher)
{
    aead_wipe(&cipher->previous);
    aead_wipe(&cipher->current);
    aead_wipe(&cipher->next);
}

/* Noise's REKEY. No header starts with a zero, so its nonce is never a datagram's. */
static struct aead *next_key(struct cipher *cipher)
{
    static const uint8_t nonce[NONCE_SIZE] = {0, 0, 0, 0, 255, 255, 255, 255, 255, 255, 255, 255};
    uint8_t key[KEY_SIZE + TAG_SIZE] = {0};

    if (!cipher->next.context) {
        aead_seal(&cipher->current, nonce, NULL, 0, key, KEY_SIZE);
        aead_init(&cipher->next, key);
        OPENSSL_cleanse(key, sizeof key);
    }
    return &cipher->next;
}

static void advance(struct cipher *cipher)
{
    next_key(cipher);
    aead_wipe(&cipher->previous);
    *cipher = (struct cipher){
        .phase = cipher->phase + 1,
        .previous = cipher->current,
        .current = cipher->next,
    };
}

void cipher_seal(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size)
{
    if (counter >> PHASE_SHIFT > cipher->phase) {
        advance(cipher);
        aead_wipe(&cipher->previous);
    }
    aead_seal(&cipher->current, datagram, NULL, 0, datagram + HEADER_SIZE,
              size - HEADER_SIZE - TAG_SIZE);
}

static struct aead *key_of_phase(struct cipher *cipher, uint64_t phase)
{
    if (phase == cipher->phase)
        return &cipher->current;
    if (phase == cipher->phase + 1)
        return next_key(cipher);
    return phase + 1 == cipher->phase ? &cipher->previous : NULL;
}

bool cipher_open(struct cipher *cipher, uint64_t counter, uint8_t *datagram, size_t size)
{
    struct aead *key = key_of_phase(cipher, counter >> PHASE_SHIFT);

    if (!key ||
        !aead_open(key, datagram, NULL, 0, datagram + HEADER_SIZE, size - HEADER_SIZE - TAG_SIZE))
        return false;
    if (key == &cipher->next)
        advance(cipher);
    return true;
}

void random_bytes(void *to, size_t size)
{
    crypto_check(RAND_bytes(to, (int)size));
}
