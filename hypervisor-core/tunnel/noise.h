/* Noise_NNpsk0_25519_AESGCM_SHA256:
 *
 *     -> psk, e
 *     <- e, ee
 *
 * A message is an ephemeral key, then the payload, then a tag. Payloads are sealed in place. */
#pragma once

#include "tunnel/cipher.h"

enum {
    NOISE_OVERHEAD = KEY_SIZE + TAG_SIZE,
};

/* Plain data, so that a message can be tried on a copy. Wipe every copy. */
struct noise {
    uint8_t hash[KEY_SIZE], chain[KEY_SIZE], key[KEY_SIZE];
    uint8_t secret[KEY_SIZE], remote[KEY_SIZE];
};

void noise_init(struct noise *noise, const uint8_t psk[KEY_SIZE], const uint8_t *prologue,
                size_t size);
void noise_write_first(struct noise *noise, uint8_t *message, size_t size);
bool noise_read_first(struct noise *noise, uint8_t *message, size_t size);
bool noise_write_second(struct noise *noise, uint8_t *message, size_t size);
bool noise_read_second(struct noise *noise, uint8_t *message, size_t size);
void noise_split(const struct noise *noise, struct cipher *from_initiator,
                 struct cipher *from_responder);
void noise_wipe(struct noise *noise);
