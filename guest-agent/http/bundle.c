#include "http/bundle.h"

#include <brotli/decode.h>
#include <brotli/encode.h>

#define MAGIC "EVWBNDL1"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    STATUS_AT = 8,
    DROPPED_AT = 10,
    PACKED_INDEX_SIZE_AT = 12,
    INDEX_SIZE_AT = 16,
    SHELL_DIGEST_AT = 20,

    /* The index opens with three u16: how many origins, parts, and parts of the chain. */
    COUNTS_SIZE = 6,

    /* Schedules are sized for bodies that are packed in just this way. */
    QUALITY = 5,
    WINDOW_BITS = 22,
};

/* What is left to read. Once a read has gone past its end, `failed` stays set. */
struct cursor {
    const uint8_t *at;
    size_t left;
    bool failed;
};

static const uint8_t *take(struct cursor *cursor, size_t size)
{
    cursor->failed |= size > cursor->left;
    if (cursor->failed)
        return NULL;
    cursor->at += size;
    cursor->left -= size;
    return cursor->at - size;
}

static size_t take_number(struct cursor *cursor, size_t size)
{
    const uint8_t *bytes = take(cursor, size);

    return bytes ? (size_t)load_le(bytes, size) : 0;
}

static const char *take_text(struct cursor *cursor)
{
    return (const char *)take(cursor, strnlen((const char *)cursor->at, cursor->left) + 1);
}

static const char **take_texts(struct cursor *cursor, size_t count)
{
    const char **texts = must(calloc(count + 1, sizeof *texts));

    for (size_t i = 0; i < count; i++)
        texts[i] = take_text(cursor);
    return texts;
}

static void take_parts(struct bundle *bundle, struct cursor *index, struct cursor *bodies)
{
    bundle->parts = must(calloc(bundle->part_count + 1, sizeof *bundle->parts));
    for (size_t i = 0; i < bundle->part_count; i++) {
        struct bundle_part *part = &bundle->parts[i];

        part->target = take_text(index);
        part->head = take_text(index);
        part->packed_size = take_number(index, sizeof(uint32_t));
        part->size = take_number(index, sizeof(uint32_t));
        part->packed = take(bodies, part->packed_size);
    }
}

static bool within_limits(const struct bundle *bundle)
{
    uint64_t total = 0;

    for (size_t i = 0; i < bundle->part_count; i++) {
        const struct bundle_part *part = &bundle->parts[i];

        if (part->size > BUNDLE_BODY_MAX || part->packed_size > part->size)
            return false;
        total += part->size;
    }
    return total <= BUNDLE_BODIES_MAX && bundle->chain_count <= bundle->part_count &&
           MAX(bundle->part_count, MAX(bundle->origin_count, bundle->dropped_count)) <=
               BUNDLE_ENTRIES_MAX;
}

static bool read_index(struct bundle *bundle, struct cursor *index, struct cursor *bodies)
{
    bundle->origin_count = take_number(index, sizeof(uint16_t));
    bundle->part_count = take_number(index, sizeof(uint16_t));
    bundle->chain_count = take_number(index, sizeof(uint16_t));
    bundle->origins = take_texts(index, bundle->origin_count);
    take_parts(bundle, index, bodies);
    bundle->dropped = take_texts(index, bundle->dropped_count);
    return !index->failed && !index->left && !bodies->failed && !bodies->left &&
           within_limits(bundle);
}

bool bundle_begins(const uint8_t *data, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(data, MAGIC, MAGIC_SIZE) == 0;
}

bool bundle_read(struct bundle *bundle, const uint8_t *data, size_t size)
{
    *bundle = (struct bundle){0};
    if (size < BUNDLE_HEADER_SIZE || !bundle_begins(data, size))
        return false;
    struct cursor rest = {data + BUNDLE_HEADER_SIZE, size - BUNDLE_HEADER_SIZE};
    struct bundle_part index = {.packed_size = load32(data + PACKED_INDEX_SIZE_AT),
                                .size = load32(data + INDEX_SIZE_AT)};
    struct buffer unpacked = {0};

    index.packed = take(&rest, index.packed_size);
    bool valid = index.packed && index.size >= COUNTS_SIZE && index.size <= BUNDLE_INDEX_MAX &&
                 bundle_unpack(&unpacked, &index);

    bundle->status = (uint16_t)load_le(data + STATUS_AT, sizeof(uint16_t));
    bundle->dropped_count = (size_t)load_le(data + DROPPED_AT, sizeof(uint16_t));
    bundle->shell_digest = load_le(data + SHELL_DIGEST_AT, sizeof(uint64_t));
    bundle->index = (char *)unpacked.memory;
    if (valid && read_index(bundle, &(struct cursor){unpacked.memory, unpacked.size}, &rest))
        return true;
    bundle_free(bundle);
    return false;
}

bool bundle_unpack(struct buffer *to, const struct bundle_part *part)
{
    size_t size = part->size;

    if (part->packed_size == part->size) {
        buffer_append(to, part->packed, size);
        return true;
    }
    if (BrotliDecoderDecompress(part->packed_size, part->packed, &size, buffer_reserve(to, size)) !=
            BROTLI_DECODER_RESULT_SUCCESS ||
        size != part->size)
        return false;
    to->size += size;
    return true;
}

void bundle_free(struct bundle *bundle)
{
    free(bundle->parts);
    free(bundle->origins);
    free(bundle->dropped);
    free(bundle->index);
    *bundle = (struct bundle){0};
}

void bundle_pack(struct buffer *to, const uint8_t *body, size_t size)
{
    size_t packed_size = size - 1;

    /* The encoder fails if it needs more room than it is given. */
    if (size && BrotliEncoderCompress(QUALITY, WINDOW_BITS, BROTLI_MODE_GENERIC, size, body,
                                      &packed_size, buffer_reserve(to, size)))
        to->size += packed_size;
    else
        buffer_append(to, body, size);
}

static void put_number(struct buffer *to, size_t size, uint64_t value)
{
    store_le(buffer_reserve(to, size), size, value);
    to->size += size;
}

static void put_texts(struct buffer *to, const char *const *texts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_append(to, texts[i], strlen(texts[i]) + 1);
}

static void put_index(struct buffer *to, const struct bundle *bundle)
{
    put_number(to, sizeof(uint16_t), bundle->origin_count);
    put_number(to, sizeof(uint16_t), bundle->part_count);
    put_number(to, sizeof(uint16_t), bundle->chain_count);
    put_texts(to, bundle->origins, bundle->origin_count);
    for (size_t i = 0; i < bundle->part_count; i++) {
        const struct bundle_part *part = &bundle->parts[i];

        put_texts(to, (const char *[]){part->target, part->head}, 2);
        put_number(to, sizeof(uint32_t), part->packed_size);
        put_number(to, sizeof(uint32_t), part->size);
    }
    put_texts(to, bundle->dropped, bundle->dropped_count);
}

bool bundle_write_index(struct buffer *to, const struct bundle *bundle)
{
    struct buffer index = {0}, packed = {0};

    put_index(&index, bundle);
    bool fits = within_limits(bundle) && index.size <= BUNDLE_INDEX_MAX;

    if (fits) {
        bundle_pack(&packed, buffer_data(&index), index.size);
        buffer_append(to, MAGIC, MAGIC_SIZE);
        put_number(to, sizeof(uint16_t), bundle->status);
        put_number(to, sizeof(uint16_t), bundle->dropped_count);
        put_number(to, sizeof(uint32_t), packed.size);
        put_number(to, sizeof(uint32_t), index.size);
        put_number(to, sizeof(uint64_t), bundle->shell_digest);
        buffer_append(to, buffer_data(&packed), packed.size);
    }
    buffer_free(&index);
    buffer_free(&packed);
    return fits;
}

bool bundle_write(struct buffer *to, const struct bundle *bundle)
{
    if (!bundle_write_index(to, bundle))
        return false;
    for (size_t i = 0; i < bundle->part_count; i++)
        buffer_append(to, bundle->parts[i].packed, bundle->parts[i].packed_size);
    return true;
}
