/* Where the pieces of an indexed MP4 file lie. An MPD's SegmentBase gives the byte ranges of its
 * init segment and its index, and that index (ISO/IEC 14496-12, `sidx`) gives the segments'. */
#pragma once

#include "reader/request.h"

enum {
    /* The oldest is forgotten to make room for another. */
    LAYOUTS_MAX = 256,
};

struct layout {
    size_t holders;
    uint8_t name_hash[NAME_HASH_SIZE];
    struct bytes init, index;
    uint64_t *bounds; /* where each segment starts, and then where the last one ends */
    size_t segments;  /* 0 until the index has been read */
};

struct layouts {
    struct layout *known[LAYOUTS_MAX];
    size_t added;
};

/* `target` names the file as a request would. `init` may be empty. */
void layouts_add(struct layouts *layouts, const char *target, struct bytes init,
                 struct bytes index);
/* The newest layout of the file that `request` names, or NULL. */
struct layout *layouts_find(const struct layouts *layouts, const struct request *request);
void layouts_free(struct layouts *layouts);

/* Both accept NULL. */
struct layout *layout_hold(struct layout *layout);
void layout_release(struct layout *layout);

/* `data` holds the bytes of `layout->index`. If they are no usable index, `segments` stays 0. */
void layout_read_index(struct layout *layout, const uint8_t *data, size_t size);
/* The piece that holds byte `at`, which may be a gap between two others. It is empty if `at` is
 * past all that is known. */
struct bytes layout_piece_at(const struct layout *layout, uint64_t at);
