/* A track: one rendition's chain of schedules, drawn one slot at a time. When its slots fall and
 * which sids they draw never depends on what they carry. */
#pragma once

#include "reader/fetch.h"
#include "reader/video/counter.h"
#include "reader/video/layout.h"

#define VIDEO_STEP (100 * MILLISECOND)
/* Requests that a player makes together can arrive out of order, so a skip is a seek only if it
 * lasts this long. */
#define VIDEO_SEEK_GRACE (2 * VIDEO_STEP)

enum {
    /* Segments that follow a track's first at once. They are the player's buffer. */
    VIDEO_BURST = 2,
    /* A player that leaves this many segments unread has paused or quit. */
    VIDEO_SHELF_MAX = 16,
};

/* What a track's slots carry. The wire does not show it. */
enum cargo {
    CARGO_GUESS,  /* the last request, with its counter or its byte range advanced */
    CARGO_PLAYER, /* names cannot be guessed, so the request that the player has waiting */
    CARGO_NONE,   /* the title has ended, or the player was late */
};

/* How surely a request is meant for a track, from least to most. */
enum claim {
    CLAIM_NONE,
    CLAIM_COMING, /* a slot may bring it */
    CLAIM_HELD,   /* its response is here */
    CLAIM_NEXT,   /* it is the first segment that the player has not read */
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
    struct layout *layout; /* if its segments are those of a file's index */
    bool guessed_right;
    bool is_regular;     /* its last segment was named as if it followed the one before */
    uint64_t after_miss; /* the `next_sid` of the first slot that brought no segment */

    struct fetch_list waiting, shelf; /* askers with no response, and responses with no asker */
    size_t shelved;
    struct fetch *last_read; /* kept for a player that gave up just as it arrived */
    nanos read_up_to;        /* when the latest slot left that the player has read */
    nanos position;          /* the play time that the player has read */
    nanos seek_due;
};

/* The first step of the grid that is a whole step away. That hides how long a player takes over a
 * response. */
static inline nanos step_after(nanos time)
{
    return on_grid(time + VIDEO_STEP, VIDEO_STEP);
}

/* Starts after `first`, a segment that has just arrived. `layout` is its file's, or NULL. */
struct track *track_new(const struct fetch *first, struct layout *layout, nanos now);
/* Nothing may be waiting. A slot in flight is left to arrive without a track. */
void track_free(struct track *track);

/* Whether `fetch`, which left alone, got what one of the track's slots was for. */
bool track_repeated_by(const struct track *track, const struct fetch *fetch);
/* `track` replaces `old`. Its first segment left at `left` and repeated one of `old`'s slots, which
 * shows how the names go on. */
void track_take_over(struct track *track, const struct track *old, nanos left);

enum claim track_claim(const struct track *track, const struct request *request);
/* Whether a segment waits for the player. A refusal past the track's end is none. */
bool track_has_unread(const struct track *track);
/* Answers `fetch` with a response that the track holds, if it can. */
bool track_lend(struct track *track, struct fetch *fetch);

/* Sets `seek_due` if the player has skipped a segment. */
void track_watch_for_seek(struct track *track, nanos now);
/* Call it at `seek_due`. False if the player has gone beyond the track, which must then be dropped.
 */
bool track_follow_seek(struct track *track, nanos now);

/* When its next slot is due or, if it has none, when its unread segments are dropped. */
nanos track_deadline(const struct track *track);
struct fetch *track_fill_slot(struct track *track);
void track_end_slot(struct track *track, const struct fetch *fetch, nanos now);
