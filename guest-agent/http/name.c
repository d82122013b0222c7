#include "http/name.h"

#include "http/escape.h"
#include "tunnel/crypto.h"

/* A pair of a query, decoded where it lies. Its address keeps the sort stable. */
struct pair {
    const char *key, *value;
    size_t key_size, value_size;
};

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

/* `to` may be `from`, or lie before it. */
static size_t decode(char *to, const char *from, size_t size, char plus)
{
    size_t length = 0;

    for (size_t at = 0; at < size; at++) {
        int escaped = escaped_byte(from + at, size - at);

        to[length++] = (char)(escaped >= 0 ? escaped : from[at] == '+' ? plus : from[at]);
        at += escaped < 0 ? 0 : ESCAPE_SIZE - 1;
    }
    return length;
}

size_t name_unescape(char *text, size_t size)
{
    return decode(text, text, size, '+');
}

size_t name_of_target(char *target, size_t size)
{
    size_t end = span_without(target, size, "?#"), start = skip_authority(target, end);

    return name_of_path(target, decode(target, target + start, end - start, '+'));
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

/* Queries. */

static bool is_among(const struct pair *pair, const char *keys)
{
    for (size_t size; *keys; keys += size + (keys[size] == ',')) {
        size = strcspn(keys, ",");
        if (size == pair->key_size && memcmp(keys, pair->key, size) == 0)
            return true;
    }
    return false;
}

/* Decodes the query in place, and appends each pair that is kept to `pairs`. */
static void select_pairs(struct buffer *pairs, char *query, size_t size, const char *keys)
{
    for (size_t at = 0, length; at < size; at += length + 1) {
        length = span_without(query + at, size - at, "&");
        size_t key_size = span_without(query + at, length, "=");

        if (key_size + 1 >= length)
            continue;
        char *key = query + at, *value = key + key_size + 1;
        struct pair pair = {key, value, decode(key, key, key_size, ' '),
                            decode(value, value, length - key_size - 1, ' ')};

        if (is_among(&pair, keys))
            buffer_append(pairs, &pair, sizeof pair);
    }
}

static int compare_pairs(const void *first, const void *second)
{
    const struct pair *a = first, *b = second;
    int order = memcmp(a->key, b->key, MIN(a->key_size, b->key_size));

    if (order)
        return order;
    if (a->key_size != b->key_size)
        return a->key_size < b->key_size ? -1 : 1;
    return (a->key > b->key) - (a->key < b->key);
}

static void write_escaped(struct buffer *name, char lead, const char *text, size_t size)
{
    buffer_append(name, &lead, 1);
    for (const char *byte = text; byte < text + size; byte++)
        if (isalnum((uint8_t)*byte) || (*byte && strchr("-._~:", *byte)))
            buffer_append(name, byte, 1);
        else
            buffer_print(name, "%%%02X", (uint8_t)*byte);
}

static void write_query(struct buffer *name, char *query, size_t size, const char *keys)
{
    struct buffer kept = {0};

    select_pairs(&kept, query, size, keys);
    struct pair *pairs = (void *)kept.memory;
    size_t count = kept.size / sizeof *pairs;

    if (count)
        qsort(pairs, count, sizeof *pairs, compare_pairs);
    for (size_t i = 0; i < count; i++) {
        write_escaped(name, i ? '&' : '?', pairs[i].key, pairs[i].key_size);
        write_escaped(name, '=', pairs[i].value, pairs[i].value_size);
    }
    buffer_free(&kept);
}

void name_write(struct buffer *name, const char *target, size_t size, const char *keys)
{
    char *text = duplicate(target, size);
    size_t end = span_without(text, size, "#"), path = span_without(text, end, "?");

    /* Reserving gives even the empty name some memory to point at. */
    buffer_reserve(name, size);
    buffer_append(name, text, name_of_target(text, path));
    if (path < end)
        write_query(name, text + path + 1, end - path - 1, keys);
    free(text);
}

/* Hashes. */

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

void name_hash_reserved(uint8_t hash[NAME_HASH_SIZE], const char *word)
{
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, "", 1, word, strlen(word));
    memcpy(hash, digest, NAME_HASH_SIZE);
}
