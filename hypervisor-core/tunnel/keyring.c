#include "tunnel/keyring.h"

static int by_id(const void *a, const void *b)
{
    return memcmp(a, b, KEY_ID_SIZE);
}

const char *keyring_init(struct keyring *keyring, void *records, size_t size)
{
    if (size % sizeof(struct client_key)) {
        secret_free(records, size);
        *keyring = (struct keyring){0};
        return "the keys are not whole records of 48 bytes";
    }
    *keyring = (struct keyring){records, size / sizeof(struct client_key)};
    qsort(keyring->keys, keyring->count, sizeof(struct client_key), by_id);
    for (size_t i = 1; i < keyring->count; i++) {
        if (by_id(&keyring->keys[i - 1], &keyring->keys[i]) == 0) {
            keyring_wipe(keyring);
            return "two keys have one ID";
        }
    }
    return NULL;
}

void keyring_wipe(struct keyring *keyring)
{
    secret_free(keyring->keys, keyring->count * sizeof(struct client_key));
    *keyring = (struct keyring){0};
}

const struct client_key *keyring_find(const struct keyring *keyring, const uint8_t id[KEY_ID_SIZE])
{
    if (!keyring->count)
        return NULL;
    return bsearch(id, keyring->keys, keyring->count, sizeof(struct client_key), by_id);
}

bool keyring_holds(const struct keyring *keyring, const struct client_key *key)
{
    const struct client_key *held = keyring_find(keyring, key->id);

    return held && secret_equal(held->secret, key->secret, KEY_SIZE);
}
