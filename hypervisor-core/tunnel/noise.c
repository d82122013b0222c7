#include "tunnel/noise.h"

static const char protocol[] = "Noise_NNpsk0_25519_AESGCM_SHA256";
_Static_assert(sizeof protocol - 1 == KEY_SIZE, "a name of one hash's length is used unhashed");

/* Each key of this pattern seals one payload. */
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

static bool mix_agreement(struct noise *noise)
{
    uint8_t shared[KEY_SIZE];
    bool agreed = x25519_agree(shared, noise->secret, noise->remote);

    if (agreed)
        mix_key(noise, shared);
    secret_wipe(shared, sizeof shared);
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
    secret_wipe(outputs, sizeof outputs);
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
    secret_wipe(keys, sizeof keys);
}

void noise_wipe(struct noise *noise)
{
    secret_wipe(noise, sizeof *noise);
}
