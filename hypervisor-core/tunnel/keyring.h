/* A service's client keys, sorted by ID. */
#pragma once

#include "tunnel/handshake.h"

enum {
    KEYRING_MAX = 1000000,
};

struct keyring {
    struct client_key *keys;
    size_t count;
};

/* Takes over `records`, which came from malloc. Returns why they are refused, or NULL. */
const char *keyring_init(struct keyring *keyring, void *records, size_t size);
void keyring_wipe(struct keyring *keyring);
const struct client_key *keyring_find(const struct keyring *keyring, const uint8_t id[KEY_ID_SIZE]);
bool keyring_holds(const struct keyring *keyring, const struct client_key *key);
