#include "serve/pages/contents.h"

#include "http/bundle.h"
#include "serve/bytes.h"
#include "tunnel/crypto.h"

enum {
    STATUS_OK = 200,
    /* About what leaving a part out saves in the packed index. */
    ENTRY_SIZE = 16,
};

struct item *contents_add(struct contents *contents, const char *target)
{
    contents->items = with_room(contents->items, contents->count, sizeof *contents->items);
    contents->items[contents->count] =
        (struct item){.target = texts_add(&contents->targets, target)};
    return &contents->items[contents->count++];
}

static void empty(struct contents *contents, struct item *item)
{
    contents->packed_size -= item->packed.size;
    contents->size -= item->size;
    buffer_free(&item->head);
    buffer_free(&item->packed);
    item->size = 0;
}

static struct item *largest_resource(const struct contents *contents)
{
    struct item *largest = NULL;

    for (size_t i = contents->chain_count; i < contents->count; i++)
        if (contents->items[i].packed.size > (largest ? largest->packed.size : 0))
            largest = &contents->items[i];
    return largest;
}

void contents_fill(struct contents *contents, size_t at, struct buffer *head, struct buffer *packed,
                   size_t size, size_t room)
{
    struct item *item = &contents->items[at];

    item->status = (unsigned)strtoul(buffer_text(head) + strlen("HTTP/1.1 "), NULL, 10);
    buffer_move(&item->head, head);
    buffer_move(&item->packed, packed);
    item->size = size;
    contents->packed_size += item->packed.size;
    contents->size += size;
    while ((contents->packed_size > room || contents->size > BUNDLE_BODIES_MAX) &&
           (item = largest_resource(contents)))
        empty(contents, item);
}

void contents_free(struct contents *contents)
{
    for (size_t i = 0; i < contents->count; i++)
        empty(contents, &contents->items[i]);
    free(contents->items);
    texts_free(&contents->targets);
    *contents = (struct contents){0};
}

uint64_t contents_digest(const struct contents *contents)
{
    uint64_t sum = 0;

    for (size_t i = 0; i < contents->count; i++) {
        const struct item *item = &contents->items[i];
        struct buffer title = {0};
        uint8_t digest[DIGEST_SIZE];

        buffer_print(&title, "%u %s\n", item->status, item->target);
        sha256(digest, title.memory, title.size, buffer_data(&item->packed), item->packed.size);
        sum += load_le(digest, sizeof sum);
        buffer_free(&title);
    }
    return sum;
}

static int by_size(const void *a, const void *b)
{
    const struct bundle_part *first = a, *second = b;

    if (first->packed_size == second->packed_size)
        return strcmp(first->target, second->target);
    return first->packed_size < second->packed_size ? -1 : 1;
}

/* Lists the resources from the smallest, so that the one to leave out is always the last. */
static void list_parts(struct bundle *bundle, const struct contents *contents)
{
    bundle->parts = must(calloc(contents->count + 1, sizeof *bundle->parts));
    bundle->dropped = must(calloc(contents->count + 1, sizeof *bundle->dropped));
    for (size_t i = 0; i < contents->count; i++) {
        const struct item *item = &contents->items[i];

        if (item->head.size)
            bundle->parts[bundle->part_count++] =
                (struct bundle_part){item->target, (const char *)buffer_data(&item->head),
                                     buffer_data(&item->packed), item->packed.size, item->size};
        else
            bundle->dropped[bundle->dropped_count++] = item->target;
    }
    qsort(bundle->parts + bundle->chain_count, bundle->part_count - bundle->chain_count,
          sizeof *bundle->parts, by_size);
}

/* By how many bytes the bundle exceeds `room`. Past a limit, it gives half of its size. */
static size_t excess_of(const struct bundle *bundle, size_t room, struct buffer *index)
{
    size_t size = 0;

    for (size_t i = 0; i < bundle->part_count; i++)
        size += bundle->parts[i].packed_size;
    buffer_consume(index, index->size);
    if (!bundle_write_index(index, bundle))
        return (size + ENTRY_SIZE * bundle->part_count) / 2 + 1;
    return size + index->size - MIN(size + index->size, room);
}

/* Returns false if there is nothing left to leave out. */
static bool shrink(struct bundle *bundle, size_t excess)
{
    if (bundle->part_count == bundle->chain_count) {
        /* Even the list of what was left out is too long. The page matters more. */
        bool had_any = bundle->dropped_count;

        bundle->dropped_count /= 2;
        return had_any;
    }
    while (excess && bundle->part_count > bundle->chain_count) {
        const struct bundle_part *part = &bundle->parts[--bundle->part_count];

        bundle->dropped[bundle->dropped_count++] = part->target;
        excess -= MIN(excess, part->packed_size + ENTRY_SIZE);
    }
    return true;
}

bool contents_write(struct buffer *to, const struct contents *contents, const struct recipe *recipe,
                    uint64_t shell_digest, size_t room)
{
    size_t chain = contents->chain_count, excess;
    struct bundle bundle = {
        .status = (uint16_t)(chain ? contents->items[chain - 1].status : STATUS_OK),
        .shell_digest = shell_digest,
        .chain_count = chain,
        .origins = recipe ? recipe->allowed.items : NULL,
        .origin_count = recipe ? recipe->allowed.count : 0,
    };

    list_parts(&bundle, contents);
    while ((excess = excess_of(&bundle, room, to)) && shrink(&bundle, excess))
        continue;
    bool written = to->size;

    for (size_t i = 0; written && i < bundle.part_count; i++)
        buffer_append(to, bundle.parts[i].packed, bundle.parts[i].packed_size);
    free(bundle.parts);
    free(bundle.dropped);
    return written;
}
