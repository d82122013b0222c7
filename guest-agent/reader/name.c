#include "reader/name.h"

#include "http/escape.h"
#include "tunnel/crypto.h"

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
        int escaped = escaped_byte(target + at, end - at);

        target[length++] = (char)(escaped < 0 ? target[at] : escaped);
        at += escaped < 0 ? 0 : ESCAPE_SIZE - 1;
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
    uint8_t *marked = must(malloc(size + 1)), digest[DIGEST_SIZE];

    memcpy(marked, name, size);
    marked[size] = '#';
    sha256(digest, marked, range_size ? size + 1 : size, range, range_size);
    memcpy(hashes, digest, NAME_HASH_SIZE);
    sha256(digest, name, size, "", 0);
    memcpy(hashes + NAME_HASH_SIZE, digest, NAME_HASH_SIZE);
    free(marked);
}
