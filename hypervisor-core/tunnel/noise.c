#include "tunnel/noise.h"

#include <stdio.h>

/* Each key of this pattern seals one part. */
static const uint8_t first_nonce[NONCE_SIZE];

static void mix_hash(struct noise *noise, const uint8_t *data, size_t size)
{
    sha256(noise->hash, noise->hash, KEY_SIZE, data, size);
}

static void mix_key(struct noise *noise, const uint8_t input[KEY_SIZE])
{
    uint8_t outputs[2][KEY_SIZE];

    hkdf(noise->chain, input, KEY_SIZE, outputs, 2);
    memcpy(noise->chain, outputs[0], KEY_SIZE);
    memcpy(noise->key, outputs[1], KEY_SIZE);
    secret_wipe(outputs, sizeof outputs);
}

static void write_ephemeral(struct noise *noise, uint8_t *message)
{
    random_bytes(noise->secret, KEY_SIZE);
    x25519_public(message, noise->secret);
    mix_hash(noise, message, KEY_SIZE);
    mix_key(noise, message);
}

static void read_ephemeral(struct noise *noise, const uint8_t *message)
{
    memcpy(noise->remote, message, KEY_SIZE);
    mix_hash(noise, message, KEY_SIZE);
    mix_key(noise, message);
}

static bool mix_agreement(struct noise *noise, const uint8_t secret[KEY_SIZE],
                          const uint8_t remote[KEY_SIZE])
{
    uint8_t shared[KEY_SIZE];
    bool agreed = x25519_agree(shared, secret, remote);

    if (agreed)
        mix_key(noise, shared);
    secret_wipe(shared, sizeof shared);
    return agreed;
}

/* In these two, `size` includes the tag. */
static void seal_part(struct noise *noise, uint8_t *part, size_t size)
{
    struct aead aead;

    aead_init(&aead, noise->suite, noise->key);
    aead_seal(&aead, first_nonce, noise->hash, KEY_SIZE, part, size - TAG_SIZE);
    aead_wipe(&aead);
    mix_hash(noise, part, size);
}

static bool open_part(struct noise *noise, uint8_t *part, size_t size)
{
    uint8_t hash[KEY_SIZE];
    struct aead aead;

    memcpy(hash, noise->hash, KEY_SIZE);
    mix_hash(noise, part, size);
    aead_init(&aead, noise->suite, noise->key);
    bool opened = aead_open(&aead, first_nonce, hash, KEY_SIZE, part, size - TAG_SIZE);

    aead_wipe(&aead);
    return opened;
}

void identity_init(struct identity *identity, const uint8_t secret[KEY_SIZE])
{
    memcpy(identity->secret, secret, KEY_SIZE);
    x25519_public(identity->public_key, secret);
}

void noise_init(struct noise *noise, enum pattern pattern, enum suite suite,
                const uint8_t psk[KEY_SIZE], const uint8_t *prologue, size_t size)
{
    char protocol[2 * DIGEST_SIZE];
    uint8_t outputs[3][KEY_SIZE];

    noise->pattern = pattern;
    noise->suite = suite;
    snprintf(protocol, sizeof protocol, "Noise_%spsk0_25519_%s_SHA256",
             pattern == PATTERN_NX ? "NX" : "NN", suite == SUITE_AES_GCM ? "AESGCM" : "ChaChaPoly");
    /* Noise hashes a name only if it is longer than a hash. */
    if (strlen(protocol) == DIGEST_SIZE)
        memcpy(noise->hash, protocol, DIGEST_SIZE);
    else
        sha256(noise->hash, protocol, strlen(protocol), "", 0);
    memcpy(noise->chain, noise->hash, KEY_SIZE);
    mix_hash(noise, prologue, size);

    hkdf(noise->chain, psk, KEY_SIZE, outputs, 3);
    memcpy(noise->chain, outputs[0], KEY_SIZE);
    mix_hash(noise, outputs[1], KEY_SIZE);
    memcpy(noise->key, outputs[2], KEY_SIZE);
    secret_wipe(outputs, sizeof outputs);
}

void noise_write_first(struct noise *noise, uint8_t *message, size_t size)
{
    write_ephemeral(noise, message);
    seal_part(noise, message + KEY_SIZE, size - KEY_SIZE);
}

bool noise_read_first(struct noise *noise, uint8_t *message, size_t size)
{
    read_ephemeral(noise, message);
    return open_part(noise, message + KEY_SIZE, size - KEY_SIZE);
}

static bool write_static(struct noise *noise, const struct identity *identity, uint8_t *part)
{
    memcpy(part, identity->public_key, KEY_SIZE);
    seal_part(noise, part, NOISE_STATIC_SIZE);
    return mix_agreement(noise, identity->secret, noise->remote);
}

static bool read_static(struct noise *noise, uint8_t *part)
{
    if (!open_part(noise, part, NOISE_STATIC_SIZE))
        return false;
    memcpy(noise->service, part, KEY_SIZE);
    return mix_agreement(noise, noise->secret, noise->service);
}

static size_t second_payload_at(const struct noise *noise)
{
    return KEY_SIZE + (noise->pattern == PATTERN_NX ? NOISE_STATIC_SIZE : 0);
}

bool noise_write_second(struct noise *noise, const struct identity *identity, uint8_t *message,
                        size_t size)
{
    write_ephemeral(noise, message);
    if (!mix_agreement(noise, noise->secret, noise->remote) ||
        (noise->pattern == PATTERN_NX && !write_static(noise, identity, message + KEY_SIZE)))
        return false;
    seal_part(noise, message + second_payload_at(noise), size - second_payload_at(noise));
    return true;
}

bool noise_read_second(struct noise *noise, uint8_t *message, size_t size)
{
    read_ephemeral(noise, message);
    return mix_agreement(noise, noise->secret, noise->remote) &&
           (noise->pattern == PATTERN_NN || read_static(noise, message + KEY_SIZE)) &&
           open_part(noise, message + second_payload_at(noise), size - second_payload_at(noise));
}

void noise_split(const struct noise *noise, struct cipher *from_initiator,
                 struct cipher *from_responder)
{
    uint8_t keys[2][KEY_SIZE];

    hkdf(noise->chain, (const uint8_t *)"", 0, keys, 2);
    cipher_init(from_initiator, noise->suite, keys[0]);
    cipher_init(from_responder, noise->suite, keys[1]);
    secret_wipe(keys, sizeof keys);
}

void noise_wipe(struct noise *noise)
{
    secret_wipe(noise, sizeof *noise);
}
