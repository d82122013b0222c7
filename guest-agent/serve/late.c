#include "serve/late.h"

#include <inttypes.h>

#define KEEPING_TIME (60 * SECOND)
/* As long as a client goes on using a token. */
#define LOST_TIME (300 * SECOND)
#define ANSWERS_BYTES_MAX (32 * MIB)
#define LOST_BYTES_MAX (8 * MIB)
/* Every claim counts for this much more, so the limits on bytes also bound their number. */
#define CLAIM_BYTES KIB

void late_init(struct late *late)
{
    *late = (struct late){0};
    random_bytes(late->salt, sizeof late->salt);
    for (size_t i = 0; i < SHELF_COUNT; i++)
        TAILQ_INIT(&late->shelves[i]);
}

/* The key is a salted hash, so no client can aim at a bucket, or learn a token by timing. It leaves
 * out the other fields, because a browser changes some when it repeats a request. */
struct claim *late_match(struct late *late, struct claim *claim, const struct forward *request)
{
    struct buffer text = {0};

    buffer_print(&text, "%s %" PRIx64 " %u %u %s", request->token, request->site.release,
                 request->view, request->parsed.parser.method, request->target);
    *claim = (struct claim){.shelf = request->is_safe ? SHELF_SAFE : SHELF_UNSAFE};
    sha256(claim->key, late->salt, sizeof late->salt, buffer_data(&text), text.size);
    buffer_free(&text);
    claim->entry.key = load_le(claim->key, sizeof claim->entry.key);
    struct entry *entry = table_find(&late->by_key, claim->entry.key);
    struct claim *found = entry ? CONTAINER_OF(entry, struct claim, entry) : NULL;

    return found && secret_equal(found->key, claim->key, sizeof claim->key) ? found : NULL;
}

void late_file(struct late *late, struct claim *claim)
{
    table_add(&late->by_key, &claim->entry);
    claim->filed = true;
}

void late_forget(struct late *late, struct claim *claim)
{
    late_unshelve(late, claim);
    if (claim->filed)
        table_remove(&late->by_key, &claim->entry);
    claim->filed = false;
}

void late_shelve(struct late *late, struct claim *claim, size_t bytes, nanos now)
{
    if (!claim->shelved) {
        TAILQ_INSERT_TAIL(&late->shelves[claim->shelf], claim, link);
        claim->expiry = now + (claim->shelf == SHELF_LOST ? LOST_TIME : KEEPING_TIME);
        claim->shelved = true;
    }
    late->bytes[claim->shelf] -= claim->bytes;
    claim->bytes = CLAIM_BYTES + bytes;
    late->bytes[claim->shelf] += claim->bytes;
}

void late_unshelve(struct late *late, struct claim *claim)
{
    if (claim->shelved)
        TAILQ_REMOVE(&late->shelves[claim->shelf], claim, link);
    late->bytes[claim->shelf] -= claim->bytes;
    claim->bytes = 0;
    claim->shelved = false;
}

struct claim *late_oldest(const struct late *late)
{
    struct claim *oldest = NULL;

    for (size_t i = 0; i < SHELF_COUNT; i++) {
        struct claim *first = TAILQ_FIRST(&late->shelves[i]);

        if (first && (!oldest || first->expiry < oldest->expiry))
            oldest = first;
    }
    return oldest;
}

struct claim *late_surplus(const struct late *late)
{
    if (late->bytes[SHELF_SAFE] + late->bytes[SHELF_UNSAFE] > ANSWERS_BYTES_MAX)
        return TAILQ_FIRST(&late->shelves[late->bytes[SHELF_SAFE] ? SHELF_SAFE : SHELF_UNSAFE]);
    return late->bytes[SHELF_LOST] > LOST_BYTES_MAX ? TAILQ_FIRST(&late->shelves[SHELF_LOST])
                                                    : NULL;
}
