#include "serve/pages/memo.h"

#define BYTES_MAX (24 * MIB)
#define NOTE_BYTES_MAX (BYTES_MAX / 4)

struct note {
    struct entry entry;
    TAILQ_ENTRY(note) link;
    uint8_t key[DIGEST_SIZE];
    struct packed packed;
};

void packed_free(struct packed *packed)
{
    buffer_free(&packed->bytes);
    buffer_free(&packed->references);
}

static void copy(struct packed *to, const struct packed *from)
{
    *to = (struct packed){.size = from->size};
    buffer_append(&to->bytes, buffer_data(&from->bytes), from->bytes.size);
    buffer_append(&to->references, buffer_data(&from->references), from->references.size);
}

static size_t bytes_of(const struct packed *packed)
{
    return sizeof(struct note) + packed->bytes.size + packed->references.size;
}

static void forget_beyond(struct memo *memo, size_t bytes)
{
    for (struct note *note = TAILQ_FIRST(&memo->notes), *next; memo->bytes > bytes; note = next) {
        next = TAILQ_NEXT(note, link);
        memo->bytes -= bytes_of(&note->packed);
        TAILQ_REMOVE(&memo->notes, note, link);
        table_remove(&memo->by_key, &note->entry);
        packed_free(&note->packed);
        free(note);
    }
}

void memo_init(struct memo *memo)
{
    *memo = (struct memo){.lock = PTHREAD_MUTEX_INITIALIZER};
    random_bytes(memo->salt, sizeof memo->salt);
    TAILQ_INIT(&memo->notes);
}

void memo_free(struct memo *memo)
{
    forget_beyond(memo, 0);
    table_free(&memo->by_key);
}

void memo_key(const struct memo *memo, uint8_t key[DIGEST_SIZE], const struct buffer *manner,
              const struct buffer *body)
{
    sha256(key, memo->salt, sizeof memo->salt, buffer_data(manner), manner->size);
    sha256(key, key, DIGEST_SIZE, buffer_data(body), body->size);
}

static struct note *find(const struct memo *memo, const uint8_t key[DIGEST_SIZE])
{
    struct entry *entry = table_find(&memo->by_key, load_le(key, sizeof entry->key));

    return entry ? CONTAINER_OF(entry, struct note, entry) : NULL;
}

bool memo_find(struct memo *memo, const uint8_t key[DIGEST_SIZE], struct packed *packed)
{
    pthread_mutex_lock(&memo->lock);
    struct note *note = find(memo, key);
    bool found = note && memcmp(note->key, key, DIGEST_SIZE) == 0;

    if (found) {
        TAILQ_REMOVE(&memo->notes, note, link);
        TAILQ_INSERT_TAIL(&memo->notes, note, link);
        copy(packed, &note->packed);
    }
    pthread_mutex_unlock(&memo->lock);
    return found;
}

void memo_add(struct memo *memo, const uint8_t key[DIGEST_SIZE], const struct packed *packed)
{
    pthread_mutex_lock(&memo->lock);
    if (bytes_of(packed) <= NOTE_BYTES_MAX && !find(memo, key)) {
        struct note *note = NEW(struct note);

        forget_beyond(memo, BYTES_MAX - bytes_of(packed));
        note->entry.key = load_le(key, sizeof note->entry.key);
        memcpy(note->key, key, DIGEST_SIZE);
        copy(&note->packed, packed);
        table_add(&memo->by_key, &note->entry);
        TAILQ_INSERT_TAIL(&memo->notes, note, link);
        memo->bytes += bytes_of(packed);
    }
    pthread_mutex_unlock(&memo->lock);
}
