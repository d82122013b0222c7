#include "reader/name.h"

#include <openssl/crypto.h>
#include <openssl/sha.h>

static size_t span_without(const char *text, size_t size, const char *stops)
{
    size_t length = 0;

    while (length < size && (!text[length] || !strchr(stops, text[length])))
        length++;
    return length;
}

/* Where the path starts in "scheme://authority/path", or 0. */
static size_t skip_authority(const char *target, size_t size)
{
    size_t slash = span_without(target, size, "/");

    if (slash == 0 || slash + 2 > size || memcmp(target + slash - 1, "://", 3) != 0)
        return 0;
    return slash + 2 + span_without(target + slash + 2, size - slash - 2, "/");
}

size_t name_of_target(char *target, size_t size)
{
    size_t end = span_without(target, size, "?#"), length = 0;

    for (size_t at = skip_authority(target, end); at < end; at++) {
        bool escape = target[at] == '%' && at + 2 < end;
        int high = escape ? OPENSSL_hexchar2int((unsigned char)target[at + 1]) : -1;
        int low = escape ? OPENSSL_hexchar2int((unsigned char)target[at + 2]) : -1;

        if (high < 0 || low < 0) {
            target[length++] = target[at];
            continue;
        }
        target[length++] = (char)(high << 4 | low);
        at += 2;
    }
    return name_of_path(target, length);
}

size_t name_of_path(char *path, size_t size)
{
    size_t length = 0;

    for (size_t at = 0, part; at < size; at += part + 1) {
        part = span_without(path + at, size - at, "/");
        if (part == 2 && path[at] == '.' && path[at + 1] == '.') {
            while (length && path[--length] != '/')
                continue;
        } else if (part > 1 || (part == 1 && path[at] != '.')) {
            if (length)
                path[length++] = '/';
            memmove(path + length, path + at, part);
            length += part;
        }
    }
    return length;
}

void name_hashes(uint8_t hashes[REQUEST_PREFIX_SIZE], const char *name, size_t size,
                 const char *range, size_t range_size)
{
    uint8_t *ranged = must(malloc(size + 1 + range_size));
    uint8_t digest[SHA256_DIGEST_LENGTH];

    memcpy(ranged, name, size);
    ranged[size] = '#';
    memcpy(ranged + size + 1, range, range_size);
    memcpy(hashes, SHA256(ranged, range_size ? size + 1 + range_size : size, digest),
           NAME_HASH_SIZE);
    memcpy(hashes + NAME_HASH_SIZE, SHA256(ranged, size, digest), NAME_HASH_SIZE);
    free(ranged);
}
