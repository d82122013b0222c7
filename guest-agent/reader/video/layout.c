#include "reader/video/layout.h"

#include "http/name.h"

enum {
    BOX_HEAD_SIZE = 8,
    /* The fields of a `sidx` box before its references, in versions 0 and 1. */
    SHORT_SIDX_SIZE = 32,
    LONG_SIDX_SIZE = 40,
    REFERENCE_SIZE = 12,
};

void layouts_add(struct layouts *layouts, const char *target, struct bytes init, struct bytes index)
{
    struct layout **place = &layouts->known[layouts->added++ % LAYOUTS_MAX];
    char *name = must(strdup(target));
    uint8_t hashes[REQUEST_PREFIX_SIZE];

    name_hashes(hashes, name, name_of_target(name, strlen(name)), "", 0);
    free(name);
    layout_release(*place);
    *place = NEW(struct layout);
    **place = (struct layout){.holders = 1, .init = init, .index = index};
    memcpy((*place)->name_hash, hashes, NAME_HASH_SIZE);
}

struct layout *layouts_find(const struct layouts *layouts, const struct request *request)
{
    for (size_t age = 1; age <= MIN(layouts->added, LAYOUTS_MAX); age++) {
        struct layout *layout = layouts->known[(layouts->added - age) % LAYOUTS_MAX];

        if (memcmp(layout->name_hash, request->hashes + NAME_HASH_SIZE, NAME_HASH_SIZE) == 0)
            return layout;
    }
    return NULL;
}

void layouts_free(struct layouts *layouts)
{
    for (size_t i = 0; i < LAYOUTS_MAX; i++)
        layout_release(layouts->known[i]);
    *layouts = (struct layouts){0};
}

struct layout *layout_hold(struct layout *layout)
{
    if (layout)
        layout->holders++;
    return layout;
}

void layout_release(struct layout *layout)
{
    if (!layout || --layout->holders)
        return;
    free(layout->bounds);
    free(layout);
}

static uint64_t load_be(const uint8_t *from, size_t size)
{
    uint64_t value = 0;

    for (size_t i = 0; i < size; i++)
        value = value << 8 | from[i];
    return value;
}

/* `end` is where the box ends in the file. */
static void read_references(struct layout *layout, const uint8_t *box, size_t size, uint64_t end)
{
    bool is_long = size > BOX_HEAD_SIZE && box[BOX_HEAD_SIZE];
    size_t fixed = is_long ? LONG_SIDX_SIZE : SHORT_SIDX_SIZE, width = is_long ? 8 : 4;

    if (size < fixed)
        return;
    uint64_t gap = load_be(box + fixed - 4 - width, width);
    size_t count = (size_t)load_be(box + fixed - 2, 2);

    if (!count || count * REFERENCE_SIZE > size - fixed || gap > BYTE_OFFSET_MAX ||
        end + gap < layout->index.end)
        return;
    uint64_t *bounds = must(calloc(count + 1, sizeof *bounds));

    bounds[0] = end + gap;
    for (size_t i = 0; i < count; i++) {
        uint64_t length = load_be(box + fixed + i * REFERENCE_SIZE, 4);

        /* The top bit marks a reference to a further index. */
        if (!length || length >> 31) {
            free(bounds);
            return;
        }
        bounds[i + 1] = bounds[i] + length;
    }
    layout->bounds = bounds;
    layout->segments = count;
}

void layout_read_index(struct layout *layout, const uint8_t *data, size_t size)
{
    for (size_t at = 0, length; !layout->segments && size - at > BOX_HEAD_SIZE; at += length) {
        length = MAX((size_t)load_be(data + at, 4), BOX_HEAD_SIZE);
        if (length > size - at)
            return;
        if (memcmp(data + at + 4, "sidx", 4) == 0)
            read_references(layout, data + at, length, layout->index.first + at + length);
    }
}

static struct bytes segment_at(const struct layout *layout, uint64_t at)
{
    size_t low = 0, high = layout->segments;

    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        *(at < layout->bounds[middle] ? &high : &low) = middle;
    }
    return (struct bytes){layout->bounds[low], layout->bounds[high]};
}

struct bytes layout_piece_at(const struct layout *layout, uint64_t at)
{
    const uint64_t bounds[] = {
        0,
        layout->init.first,
        layout->init.end,
        layout->index.first,
        layout->index.end,
        layout->segments ? layout->bounds[0] : 0,
    };

    for (size_t i = 1; i < COUNT_OF(bounds); i++)
        if (at < bounds[i])
            return (struct bytes){bounds[i - 1], bounds[i]};
    if (layout->segments && at < layout->bounds[layout->segments])
        return segment_at(layout, at);
    return (struct bytes){0};
}
