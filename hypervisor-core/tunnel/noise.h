/* Noise's NXpsk0, with X25519, SHA-256 and either suite's cipher:
 *
 *     -> psk, e
 *     <- e, ee, s, es
 *
 * The pre-shared key proves the client, and `s` proves the service. Between two ends that trust
 * each other, NNpsk0 leaves out `s` and `es`. A message is its keys, then the payload, then a tag.
 * Payloads are sealed in place. */
#pragma once

#include "tunnel/cipher.h"

enum {
    NOISE_OVERHEAD = KEY_SIZE + TAG_SIZE,
    NOISE_STATIC_SIZE = KEY_SIZE + TAG_SIZE, /* what `s` adds */
};

enum pattern {
    PATTERN_NX,
    PATTERN_NN,
};

/* A service's static key. */
struct identity {
    uint8_t secret[KEY_SIZE], public_key[KEY_SIZE];
};

/* Plain data, so that a message can be tried on a copy. Wipe every copy. */
struct noise {
    enum pattern pattern;
    enum suite suite;
    uint8_t hash[KEY_SIZE], chain[KEY_SIZE], key[KEY_SIZE];
    uint8_t secret[KEY_SIZE], remote[KEY_SIZE]; /* the ephemeral keys */
    uint8_t service[KEY_SIZE];                  /* the static key that the second message proved */
};

void identity_init(struct identity *identity, const uint8_t secret[KEY_SIZE]);

void noise_init(struct noise *noise, enum pattern pattern, enum suite suite,
                const uint8_t psk[KEY_SIZE], const uint8_t *prologue, size_t size);
void noise_write_first(struct noise *noise, uint8_t *message, size_t size);
bool noise_read_first(struct noise *noise, uint8_t *message, size_t size);
/* NNpsk0 has no identity. */
bool noise_write_second(struct noise *noise, const struct identity *identity, uint8_t *message,
                        size_t size);
bool noise_read_second(struct noise *noise, uint8_t *message, size_t size);
void noise_split(const struct noise *noise, struct cipher *from_initiator,
                 struct cipher *from_responder);
void noise_wipe(struct noise *noise);
