#include "hypace/stamp.h"

#include "tunnel/crypto.h"

#include <openssl/hmac.h>

bool stamp_is_valid(const uint8_t stamp_key[KEY_SIZE], const struct datagram *knock)
{
    size_t covered = knock->size - STAMP_SIZE;
    uint8_t expected[DIGEST_SIZE];

    must(HMAC(EVP_sha256(), stamp_key, KEY_SIZE, knock->data, covered, expected, NULL));
    return secret_equal(expected, knock->data + covered, STAMP_SIZE);
}
