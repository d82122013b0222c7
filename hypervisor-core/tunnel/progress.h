/* The least progress that a public reader must make, so that slow acknowledgements cannot keep
 * memory reserved. An exchange is overdue some time after it should have ended. From then on its
 * tunnel lives on credit, which acknowledged cells earn, dummies as much as real ones. */
#pragma once

#include "tunnel/base.h"

enum {
    PROGRESS_BYTES_PER_SECOND = 4000,
};

/* How late an exchange may be, and the most credit that can be saved. It outlasts a pause of 30 s
 * in the TCP stream between a gateway and its reader. */
#define PROGRESS_GRACE (45 * SECOND)

struct progress {
    uint64_t delivered; /* cells that have earned their credit */
    nanos paid_until;
};

/* How long some cells take at the least rate. */
static inline nanos progress_time(uint64_t cells, uint32_t cell_size)
{
    return (nanos)(cells * cell_size) * (SECOND / PROGRESS_BYTES_PER_SECOND);
}

static inline void progress_note(struct progress *progress, uint64_t delivered, uint32_t cell_size,
                                 nanos now)
{
    nanos earned = progress_time(delivered - progress->delivered, cell_size);

    if (earned)
        progress->paid_until =
            earlier(later(progress->paid_until, now) + earned, now + PROGRESS_GRACE);
    progress->delivered = delivered;
}
