/* What a service remembers of its clients' paths, so that a new tunnel need not start cold. A path
 * is a client key, or a reader's tag, at one address. The memory is small, and a newer path may
 * push out an older. */
#pragma once

#include "tunnel/batch.h"
#include "tunnel/congestion.h"

struct paths {
    struct known_path *known; /* NULL until the first is noted */
};

void paths_note(struct paths *paths, uint64_t key, const struct peer *peer,
                struct path_estimate estimate, nanos now);
/* The rate is 0 if the path is not known. */
struct path_estimate paths_recall(const struct paths *paths, uint64_t key, const struct peer *peer,
                                  nanos now);
void paths_free(struct paths *paths);
