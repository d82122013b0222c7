/* A track: one rendition's chain of schedules, drawn one slot at a time. When its slots fall and
 * which sids they draw never depends on what they carry. */
#pragma once

#include "gpace/fetch.h"

#define VIDEO_STEP (100 * MILLISECOND)

enum {
    /* Segments that follow a track's first at once. They are the player's buffer. */
    VIDEO_BURST = 2,
    /* A player that leaves this many segments unread has paused or quit. */
    VIDEO_SHELF_MAX = 16,
};

/* What a track's slots carry. The wire does not show it. */
enum cargo {
    CARGO_GUESS,  /* the last request, with its counter advanced */
    CARGO_PLAYER, /* names cannot be guessed, so the request that the player has waiting */
    CARGO_NONE,   /* the title has ended, or the player was late */
};

struct track {
    TAILQ_ENTRY(track) link;
    uint64_t next_sid; /* 0 once it has no more slots */
    nanos period, due;
    unsigned burst_left;
    bool closing;
    struct fetch *flying;

    enum cargo cargo;
    struct request last; /* of the last segment that was found */
    int counter;
    bool guessed_right;
    uint64_t after_miss; /* the `next_sid` of the first slot that brought no segment */

    struct fetch_list waiting, shelf; /* readers with no response, and responses with no reader */
    size_t shelved;
    nanos position; /* the play time that the player has asked for */
};

/* A whole step is left to the player, so the time it takes over a response does not show. */
static inline nanos step_after(nanos time)
{
    return on_grid(time + VIDEO_STEP, VIDEO_STEP);
}

/* Starts after `first`, a segment that has just arrived. */
struct track *track_new(const struct fetch *first, nanos now);
/* Nothing may be waiting. A slot in flight is left to arrive without a track. */
void track_free(struct track *track);

/* Whether `fetch`, which left alone, got what one of the track's slots was for. */
bool track_repeated_by(const struct track *track, const struct fetch *fetch);
/* `track` starts with that repeat, which left at `left`, and learns from it how names go on. */
void track_take_over(struct track *track, const struct track *old, nanos left);

struct fetch *track_on_shelf(const struct track *track, const struct request *request);
bool track_will_bring(const struct track *track, const struct request *request);

/* Of its next slot or, if it has none, of its unread segments. */
nanos track_deadline(const struct track *track);
struct fetch *track_fill_slot(struct track *track);
void track_end_slot(struct track *track, const struct fetch *fetch, nanos now);
