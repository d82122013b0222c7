#include "tunnel/paths.h"

enum {
    SLOT_BITS = 10,
};

#define PATH_LIFE (1800 * SECOND)

struct known_path {
    uint64_t tag;
    struct path_estimate estimate;
    nanos noted;
};

static uint64_t tag_of(uint64_t key, const struct peer *peer)
{
    const uint64_t golden = 0x9e3779b97f4a7c15U;

    return ((key * golden ^ load_le(peer->remote, 8)) * golden ^ load_le(peer->remote + 8, 8)) *
           golden;
}

static struct known_path *slot_of(const struct paths *paths, uint64_t tag)
{
    return &paths->known[tag >> (64 - SLOT_BITS)];
}

void paths_note(struct paths *paths, uint64_t key, const struct peer *peer,
                struct path_estimate estimate, nanos now)
{
    uint64_t tag = tag_of(key, peer);

    if (!paths->known)
        paths->known = must(calloc(1 << SLOT_BITS, sizeof *paths->known));
    *slot_of(paths, tag) = (struct known_path){tag, estimate, now};
}

struct path_estimate paths_recall(const struct paths *paths, uint64_t key, const struct peer *peer,
                                  nanos now)
{
    uint64_t tag = tag_of(key, peer);
    const struct known_path *path = paths->known ? slot_of(paths, tag) : NULL;

    return path && path->tag == tag && now - path->noted < PATH_LIFE ? path->estimate
                                                                     : (struct path_estimate){0};
}

void paths_free(struct paths *paths)
{
    free(paths->known);
    paths->known = NULL;
}
