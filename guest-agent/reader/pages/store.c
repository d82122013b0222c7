#include "reader/pages/store.h"

#include "http/name.h"
#include "tunnel/crypto.h"

/* Hashes of a target as it is written, apart from its escapes, and of its name. */
struct lookup {
    uint64_t exact, named;
};

static uint64_t hash(const void *text, size_t size)
{
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, text, size, "", 0);
    return load_le(digest, 8);
}

static struct lookup lookup_of(const char *target, size_t size, const char *keys)
{
    char *text = duplicate(target, size);
    struct buffer name = {0};

    name_write(&name, target, size, keys);
    struct lookup lookup = {hash(text, name_unescape(text, size)), hash(name.memory, name.size)};

    buffer_free(&name);
    free(text);
    return lookup;
}

static struct lookup lookup_asked(const struct store *store, const struct request *request)
{
    return lookup_of((const char *)request->message + request->target.at, request->target.size,
                     store->keys);
}

uint64_t store_name(const struct store *store, const char *target, size_t size)
{
    return lookup_of(target, size, store->keys).named;
}

/* Adding. */

static void add_once(struct table *table, struct entry *entry)
{
    if (!table_find(table, entry->key))
        table_add(table, entry);
}

static void add_item(struct kept *kept, const char *target, const struct bundle_part *part,
                     const char *keys)
{
    struct lookup lookup = lookup_of(target, strlen(target), keys);
    struct item *item = &kept->items[kept->item_count++];

    *item = (struct item){
        .exact.key = lookup.exact, .named.key = lookup.named, .kept = kept, .part = part};
    add_once(&kept->exact, &item->exact);
    add_once(&kept->named, &item->named);
    kept->size += strlen(target);
}

static void add_items(struct kept *kept, const char *keys)
{
    const struct bundle *bundle = &kept->bundle;

    kept->items = must(calloc(bundle->part_count + bundle->dropped_count + 1, sizeof(struct item)));
    /* Backwards, because /a may redirect to /a/, which has the same name and must be found by it.
     */
    for (size_t i = bundle->part_count; i--;) {
        kept->size += sizeof bundle->parts[i] + strlen(bundle->parts[i].head);
        if (i >= bundle->chain_count)
            add_item(kept, bundle->parts[i].target, &bundle->parts[i], keys);
    }
    for (size_t i = 0; i < bundle->dropped_count; i++)
        add_item(kept, bundle->dropped[i], NULL, keys);
}

static void identify(const struct store *store, struct kept *kept)
{
    const struct bundle *bundle = &kept->bundle;

    kept->digest = bundle->shell_digest;
    kept->is_shell = !bundle->chain_count;
    if (kept->is_shell)
        return;
    const char *target = bundle->parts[bundle->chain_count - 1].target;

    kept->name = store_name(store, target, strlen(target));
}

static void expire(struct store *store, struct kept *kept)
{
    if (!kept->bytes)
        return;
    store->bytes -= kept->size;
    bundle_free(&kept->bundle);
    free(kept->bytes);
    kept->bytes = NULL;
    kept->sequel.until = 0;
}

static void forget(struct store *store, struct kept *kept)
{
    expire(store, kept);
    TAILQ_REMOVE(&store->bundles, kept, link);
    store->count--;
    store->targets -= kept->item_count;
    table_free(&kept->exact);
    table_free(&kept->named);
    free(kept->items);
    free(kept);
}

/* The newest bundle and the shell are spared. */
static struct kept *least_used(const struct store *store, bool with_bytes)
{
    struct kept *found = NULL;

    for (struct kept *each = TAILQ_FIRST(&store->bundles); (each = TAILQ_NEXT(each, link));)
        if (each != store->shell && (each->bytes || !with_bytes) &&
            (!found || each->used < found->used))
            found = each;
    return found;
}

static void make_room(struct store *store)
{
    struct kept *kept;

    while ((store->count > STORE_BUNDLES_MAX || store->targets > STORE_TARGETS_MAX) &&
           (kept = least_used(store, false)))
        forget(store, kept);
    while (store->bytes > STORE_BYTES_MAX && (kept = least_used(store, true)))
        expire(store, kept);
}

struct kept *store_add(struct store *store, const uint8_t *data, size_t size)
{
    struct kept *kept = NEW(struct kept);

    *kept = (struct kept){
        .bytes = duplicate(data, size), .packed_size = size, .size = size, .used = ++store->uses};
    if (!bundle_read(&kept->bundle, kept->bytes, size)) {
        free(kept->bytes);
        free(kept);
        return NULL;
    }
    identify(store, kept);
    add_items(kept, store->keys);
    TAILQ_INSERT_HEAD(&store->bundles, kept, link);
    store->bytes += kept->size;
    store->targets += kept->item_count;
    store->count++;
    make_room(store);
    return kept;
}

/* Finding. */

static struct item *item_in(const struct kept *kept, struct lookup lookup, bool by_name)
{
    struct entry *entry =
        by_name ? table_find(&kept->named, lookup.named) : table_find(&kept->exact, lookup.exact);

    if (!entry)
        return NULL;
    return by_name ? CONTAINER_OF(entry, struct item, named)
                   : CONTAINER_OF(entry, struct item, exact);
}

static struct item *newest_item(const struct store *store, struct lookup lookup, bool by_name,
                                kept_filter_fn *filter, const void *context)
{
    struct item *expired = NULL;
    struct kept *kept;

    TAILQ_FOREACH (kept, &store->bundles, link) {
        struct item *item = filter(kept, context) ? item_in(kept, lookup, by_name) : NULL;

        if (item && kept->bytes)
            return item;
        expired = item ? item : expired;
    }
    return expired;
}

struct item *store_find(struct store *store, const struct request *request, bool by_name,
                        kept_filter_fn *filter, const void *context)
{
    struct lookup lookup = lookup_asked(store, request);
    struct item *item = newest_item(store, lookup, false, filter, context);

    if (!item && by_name)
        item = newest_item(store, lookup, true, filter, context);
    if (item)
        item->kept->used = ++store->uses;
    return item;
}

static bool is_sequel(const struct store *store, const struct kept *kept,
                      const struct request *request)
{
    const char *expected = kept->bundle.parts[kept->sequel.part].target;

    return kept->sequel.role == request->role && kept->sequel.is_get == request->is_get &&
           lookup_asked(store, request).named ==
               lookup_of(expected, strlen(expected), store->keys).named;
}

struct kept *store_find_sequel(const struct store *store, const struct request *request, nanos now)
{
    struct kept *kept, *oldest = NULL;

    TAILQ_FOREACH (kept, &store->bundles, link)
        if (now < kept->sequel.until && is_sequel(store, kept, request))
            oldest = kept;
    return oldest;
}

void store_init(struct store *store, const char *keys)
{
    *store = (struct store){.keys = keys};
    TAILQ_INIT(&store->bundles);
}

void store_free(struct store *store)
{
    for (struct kept *each = TAILQ_FIRST(&store->bundles), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        forget(store, each);
    }
}
