/* A schedule says when cells leave, relative to an anchor. A cursor walks through one. */
#pragma once

#include "tunnel/base.h"

struct run {
    nanos offset;
    uint32_t count;
    uint32_t spacing_ns;
};

struct schedule {
    uint64_t sid;
    const struct run *runs;
    uint32_t run_count;
    uint32_t cells;
    /* For a video segment; both are 0 for a document, and `next_sid` for a cluster's last. */
    uint64_t next_sid;
    uint32_t period_us;
};

/* One run that carries any response that one of the marked schedules would, however late the guest
 * writes it. At least one must be marked. */
struct run run_covering(const struct schedule *schedules, const bool *marks, size_t count);

/* It has its own copy of the runs, so that it outlives a swap of the schedule database. */
struct cursor {
    struct run *runs;
    uint32_t run_count;
    uint32_t run, cell; /* the next slot */
    nanos anchor;       /* moved on by each pause */
};

void cursor_init(struct cursor *cursor, const struct schedule *schedule, nanos anchor);
void cursor_free(struct cursor *cursor);
void cursor_restart(struct cursor *cursor, nanos anchor);
/* When the last slot is due, if there is no further pause. */
nanos cursor_end(const struct cursor *cursor);
/* The window was closed from `since` to `until`: slots that fell due keep their distances. */
void cursor_pause(struct cursor *cursor, nanos since, nanos until);

static inline nanos cursor_due(const struct cursor *cursor)
{
    if (cursor->run == cursor->run_count)
        return NEVER;
    const struct run *run = &cursor->runs[cursor->run];

    return cursor->anchor + run->offset + (nanos)cursor->cell * run->spacing_ns;
}

static inline void cursor_advance(struct cursor *cursor)
{
    if (++cursor->cell == cursor->runs[cursor->run].count) {
        cursor->run++;
        cursor->cell = 0;
    }
}
