#include "tunnel/cipher.h"

void cipher_init(struct cipher *cipher, enum suite suite, const uint8_t key[KEY_SIZE])
{
    *cipher = (struct cipher){.suite = suite};
    aead_init(&cipher->current, suite, key);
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
        aead_init(&cipher->next, cipher->suite, key);
        secret_wipe(key, sizeof key);
    }
    return &cipher->next;
}

static void advance(struct cipher *cipher)
{
    next_key(cipher);
    aead_wipe(&cipher->previous);
    *cipher = (struct cipher){
        .suite = cipher->suite,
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
