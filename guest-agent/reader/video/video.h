/* The session clock: it decides when each local request leaves, so that the exchanges of a video
 * follow from its cluster and not from its title. It does no I/O and reads no clock.
 * docs/reference/video.md gives the reasons.
 *
 * Its timers:
 *   step    in the opening that a manifest starts, requests leave on a coarse grid
 *   slot    a track draws its next segment's schedule: a burst at first, then one per period
 *   seek    a track whose player has skipped a segment catches up, or makes way for a new one
 *   linger  a track that has no more slots keeps its unread segments for a while
 */
#pragma once

#include "reader/video/track.h"

#define VIDEO_OPENING (10 * SECOND)

enum {
    VIDEO_TRACKS_MAX = 32,
};

struct video_clock {
    bool off;
    unsigned step_down; /* how many renditions below a title's best the player is offered */
    struct layouts layouts;
    nanos opening_ends, next_step;
    nanos position; /* the most play time that the player has read of any track */
    TAILQ_HEAD(, track) tracks;
    size_t track_count;
    struct fetch_list leaving, answered;
};

/* A clock that is `off` lets every request leave at once, sends none of its own, and leaves
 * manifests as they are. */
void video_init(struct video_clock *clock, bool off);
/* Every fetch that left must have arrived. Askers that still wait get no answer. */
void video_free(struct video_clock *clock);

/* Takes over `request`. One answer for `asker` follows. */
void video_ask(struct video_clock *clock, const struct request *request, void *asker, nanos now);
/* Whether a track or an indexed file accounts for this request. */
bool video_expects(const struct video_clock *clock, const struct request *request);
/* The asker has stopped waiting. That alone sends nothing, and it still gets its answer. */
void video_abandon(struct video_clock *clock, const void *asker);
/* Takes back an answer that has a `rest`, once it is written. Another answer follows. */
void video_read_on(struct video_clock *clock, struct fetch *piece, nanos now);
nanos video_deadline(const struct video_clock *clock);
/* A fetch to make a call for. Give it to `video_arrived` when the call is done. */
struct fetch *video_take_due(struct video_clock *clock, nanos now);
void video_arrived(struct video_clock *clock, struct fetch *fetch, nanos now);
/* In place of `video_arrived`: the fetch is due again. */
void video_repeat(struct video_clock *clock, struct fetch *fetch, nanos now);
/* A fetch for its asker, who then frees it. */
struct fetch *video_take_answer(struct video_clock *clock);
