/* AES-256-GCM from intel-ipsec-mb, which is up to three times as fast as libcrypto 3.0 on x86-64.
 * The library is optional, so it is loaded at run time. libcrypto.c uses it for every key that is
 * made after it has loaded. */
#pragma once

#include "tunnel/crypto.h"

struct gcm_library {
    void *(*expand)(const uint8_t key[KEY_SIZE]);
    void (*wipe)(void *key);
    /* Works in place, and gives the tag that belongs to the ciphertext. */
    void (*crypt)(const void *key, bool sealing, const uint8_t nonce[NONCE_SIZE],
                  const uint8_t *associated, size_t associated_size, uint8_t *text, size_t size,
                  uint8_t tag[TAG_SIZE]);
};

/* NULL until it has loaded. */
extern const struct gcm_library *_Atomic ipsec_mb;

/* Loads the library if it is there, is the version that was built for, and suits this CPU. */
void ipsec_mb_load(void);
