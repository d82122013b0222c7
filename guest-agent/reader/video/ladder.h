/* Which of the renditions that a manifest offers is played. The corpus is read by the same rule, in
 * clustering's ladder.py, so the rendition at one step is padded alike in every title of a cluster.
 */
#pragma once

#include "tunnel/base.h"

enum {
    LADDER_OFFERS_MAX = 1024,
    LADDER_STEP_MAX = 64,
};

struct offer {
    uint64_t bandwidth;
    int preference;
    /* Offers with one name are one rendition, such as a picture with two kinds of sound. */
    const char *name;
    size_t name_size;
};

/* A picture comes first, and then H.264 and AAC, which every player can decode. */
int ladder_preference(bool has_picture, const char *codecs, size_t size);
/* The position of the offer that is `step` below the best, or else of the lowest. */
size_t ladder_choose(const struct offer *offers, size_t count, unsigned step);
