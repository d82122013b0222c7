#include "tunnel/noise.h"

#include <openssl/evp.h>
#include <openssl/kdf.h>

static const char protocol[] = "Noise_NNpsk0_25519_AESGCM_SHA256";
_Static_assert(sizeof protocol - 1 == KEY_SIZE, "a name of one hash's length is used unhashed");

/* Each key of this pattern seals one payload. */
static const uint8_t first_nonce[NONCE_SIZE];

static void hkdf(const uint8_t chain[KEY_SIZE], const uint8_t *input, size_t input_size,
                 uint8_t (*outputs)[KEY_SIZE], size_t count)
{
    EVP_KDF *kdf = must(EVP_KDF_fetch(NULL, "HKDF", NULL));
    EVP_KDF_CTX *context = must(EVP_KDF_CTX_new(kdf));
    OSSL_PARAM parameters[] = {
        OSSL_PARAM_construct_utf8_string("digest", "SHA256", 0),
        OSSL_PARAM_construct_octet_string("salt", (void *)chain, KEY_SIZE),
        OSSL_PARAM_construct_octet_string("key", (void *)input, input_size),
        OSSL_PARAM_END,
    };

    crypto_check(EVP_KDF_derive(context, outputs[0], count * KEY_SIZE, parameters));
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
}

static void mix_hash(struct noise *noise, const uint8_t *data, size_t size)
{
    EVP_MD_CTX *context = must(EVP_MD_CTX_new());

    crypto_check(EVP_DigestInit(context, EVP_sha256()));
    crypto_check(EVP_DigestUpdate(context, noise->hash, KEY_SIZE));
    crypto_check(EVP_DigestUpdate(context, data, size));
    crypto_check(EVP_DigestFinal(context, noise->hash, NULL));
    EVP_MD_CTX_free(context);
}

static void mix_key(struct noise *noise, const uint8_t input[KEY_SIZE])
{
    uint8_t outputs[2][KEY_SIZE];

    hkdf(noise->chain, input, KEY_SIZE, outputs, 2);
    memcpy(noise->chain, outputs[0], KEY_SIZE);
    memcpy(noise->key, outputs[1], KEY_SIZE);
    OPENSSL_cleanse(outputs, sizeof outputs);
}

static EVP_PKEY *own_key(const struct noise *noise)
{
    return must(EVP_PKEY_new_raw_private_key(EVP_PKEY_X25519, NULL, noise->secret, KEY_SIZE));
}

static void write_ephemeral(struct noise *noise, uint8_t *message)
{
    size_t size = KEY_SIZE;

    random_bytes(noise->secret, KEY_SIZE);
    EVP_PKEY *own = own_key(noise);
    crypto_check(EVP_PKEY_get_raw_public_key(own, message, &size));
    EVP_PKEY_free(own);
    mix_hash(noise, message, KEY_SIZE);
    mix_key(noise, message);
}

static void read_ephemeral(struct noise *noise, const uint8_t *message)
{
    memcpy(noise->remote, message, KEY_SIZE);
    mix_hash(noise, message, KEY_SIZE);
    mix_key(noise, message);
}

/* Fails for a remote key of small order. */
static bool mix_agreement(struct noise *noise)
{
    EVP_PKEY *own = own_key(noise);
    EVP_PKEY *remote =
        must(EVP_PKEY_new_raw_public_key(EVP_PKEY_X25519, NULL, noise->remote, KEY_SIZE));
    EVP_PKEY_CTX *context = must(EVP_PKEY_CTX_new(own, NULL));
    uint8_t shared[KEY_SIZE];
    size_t size = sizeof shared;
    bool agreed = EVP_PKEY_derive_init(context) == 1 &&
                  EVP_PKEY_derive_set_peer(context, remote) == 1 &&
                  EVP_PKEY_derive(context, shared, &size) == 1;

    if (agreed)
        mix_key(noise, shared);
    OPENSSL_cleanse(shared, sizeof shared);
    EVP_PKEY_CTX_free(context);
    EVP_PKEY_free(remote);
    EVP_PKEY_free(own);
    return agreed;
}

static void seal_payload(struct noise *noise, uint8_t *message, size_t size)
{
    struct aead aead;

    aead_init(&aead, noise->key);
    aead_seal(&aead, first_nonce, noise->hash, KEY_SIZE, message + KEY_SIZE, size - NOISE_OVERHEAD);
    aead_wipe(&aead);
    mix_hash(noise, message + KEY_SIZE, size - KEY_SIZE);
}

static bool open_payload(struct noise *noise, uint8_t *message, size_t size)
{
    uint8_t hash[KEY_SIZE];
    struct aead aead;

    memcpy(hash, noise->hash, KEY_SIZE);
    mix_hash(noise, message + KEY_SIZE, size - KEY_SIZE);
    aead_init(&aead, noise->key);
    bool opened =
        aead_open(&aead, first_nonce, hash, KEY_SIZE, message + KEY_SIZE, size - NOISE_OVERHEAD);
    aead_wipe(&aead);
    return opened;
}

void noise_init(struct noise *noise, const uint8_t psk[KEY_SIZE], const uint8_t *prologue,
                size_t size)
{
    uint8_t outputs[3][KEY_SIZE];

    memcpy(noise->hash, protocol, KEY_SIZE);
    memcpy(noise->chain, protocol, KEY_SIZE);
    mix_hash(noise, prologue, size);

    hkdf(noise->chain, psk, KEY_SIZE, outputs, 3);
    memcpy(noise->chain, outputs[0], KEY_SIZE);
    mix_hash(noise, outputs[1], KEY_SIZE);
    memcpy(noise->key, outputs[2], KEY_SIZE);
    OPENSSL_cleanse(outputs, sizeof outputs);
}

void noise_write_first(struct noise *noise, uint8_t *message, size_t size)
{
    write_ephemeral(noise, message);
    seal_payload(noise, message, size);
}

bool noise_read_first(struct noise *noise, uint8_t *message, size_t size)
{
    read_ephemeral(noise, message);
    return open_payload(noise, message, size);
}

bool noise_write_second(struct noise *noise, uint8_t *message, size_t size)
{
    write_ephemeral(noise, message);
    if (!mix_agreement(noise))
        return false;
    seal_payload(noise, message, size);
    return true;
}

bool noise_read_second(struct noise *noise, uint8_t *message, size_t size)
{
    read_ephemeral(noise, message);
    return mix_agreement(noise) && open_payload(noise, message, size);
}

void noise_split(const struct noise *noise, struct cipher *from_initiator,
                 struct cipher *from_responder)
{
    uint8_t keys[2][KEY_SIZE];

    hkdf(noise->chain, (const uint8_t *)"", 0, keys, 2);
    cipher_init(from_initiator, keys[0]);
    cipher_init(from_responder, keys[1]);
    OPENSSL_cleanse(keys, sizeof keys);
}

void noise_wipe(struct noise *noise)
{
    OPENSSL_cleanse(noise, sizeof *noise);
}
