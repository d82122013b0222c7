#include "reader/video/ladder.h"

static bool mentions(const char *codecs, size_t size, const char *codec)
{
    return size && memmem(codecs, size, codec, strlen(codec));
}

int ladder_preference(bool has_picture, const char *codecs, size_t size)
{
    return 4 * has_picture + 2 * mentions(codecs, size, "avc") + mentions(codecs, size, "mp4a");
}

static bool is_better(const struct offer *a, const struct offer *b)
{
    return a->preference != b->preference ? a->preference > b->preference
                                          : a->bandwidth > b->bandwidth;
}

static bool is_same_rendition(const struct offer *a, const struct offer *b)
{
    return a->name_size && a->name_size == b->name_size &&
           memcmp(a->name, b->name, a->name_size) == 0;
}

size_t ladder_choose(const struct offer *offers, size_t count, unsigned step)
{
    bool passed[LADDER_OFFERS_MAX] = {0};
    size_t chosen = 0;

    for (unsigned taken = 0; taken <= step; taken++) {
        size_t best = count;

        for (size_t i = 0; i < count; i++)
            if (!passed[i] && (best == count || is_better(&offers[i], &offers[best])))
                best = i;
        if (best == count)
            break;
        chosen = best;
        for (size_t i = 0; i < count; i++)
            passed[i] |= offers[i].preference != offers[best].preference ||
                         offers[i].bandwidth == offers[best].bandwidth ||
                         is_same_rendition(&offers[i], &offers[best]);
    }
    return chosen;
}
