#include "reader/video/video.h"

#include "http/compose.h"
#include "reader/video/manifest.h"
#include "reader/video/stitch.h"

/* Sends a request as an exchange of its own, outside any track's slots. */
static void send_alone(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    fetch->leaves =
        now < clock->opening_ends ? later(on_grid(now, VIDEO_STEP), clock->next_step) : now;
    TAILQ_INSERT_TAIL(&clock->leaving, fetch, link);
}

/* Moves the stitch of `piece` to a fetch for the piece after it. */
static struct fetch *next_piece(struct fetch *piece)
{
    struct fetch *next = NEW(struct fetch);

    next->asker = piece->asker;
    next->rest = piece->rest;
    piece->rest = NULL;
    fetch_free(piece);
    stitch_ask(next);
    return next;
}

static void answer(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    if (fetch->rest && !stitch_take(fetch))
        send_alone(clock, next_piece(fetch), now);
    else
        TAILQ_INSERT_TAIL(&clock->answered, fetch, link);
}

/* Tracks. */

static void drop_track(struct video_clock *clock, struct track *track, nanos now)
{
    for (struct fetch *fetch; (fetch = fetches_take_first(&track->waiting));)
        send_alone(clock, fetch, now);
    TAILQ_REMOVE(&clock->tracks, track, link);
    clock->track_count--;
    track_free(track);
}

static void start_track(struct video_clock *clock, const struct fetch *first, nanos now)
{
    struct layout *layout =
        first->rest ? first->rest->layout : layouts_find(&clock->layouts, &first->request);
    struct track *track = track_new(first, layout, now), *old;

    TAILQ_FOREACH (old, &clock->tracks, link)
        if (track_repeated_by(old, first))
            break;
    track->position = clock->position;
    TAILQ_INSERT_TAIL(&clock->tracks, track, link);
    clock->track_count++;
    if (old) {
        track_take_over(track, old, first->leaves);
        drop_track(clock, old, now);
    } else if (clock->track_count > VIDEO_TRACKS_MAX) {
        drop_track(clock, TAILQ_FIRST(&clock->tracks), now);
    }
}

/* The player has left a track, such as a language, if it has gone well past a segment of it in
 * another. A track that has merely ended keeps its cover, or its length would show. An indexed file
 * is exempt, because socket buffers let a stitch of small segments run further ahead than one of
 * large. */
static void drop_tracks_left_behind(struct video_clock *clock, const struct track *read, nanos now)
{
    clock->position = later(clock->position, read->position);
    for (struct track *each = TAILQ_FIRST(&clock->tracks), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->layout && track_has_unread(each) &&
            each->position + 2 * (each->period + read->period) < read->position)
            drop_track(clock, each, now);
    }
}

/* Askers. */

static void serve_waiting(struct video_clock *clock, struct track *track, nanos now)
{
    struct fetch_list waiting = TAILQ_HEAD_INITIALIZER(waiting);

    TAILQ_CONCAT(&waiting, &track->waiting, link);
    for (struct fetch *fetch; (fetch = fetches_take_first(&waiting));) {
        if (track_lend(track, fetch))
            answer(clock, fetch, now);
        else if (track_claim(track, &fetch->request))
            TAILQ_INSERT_TAIL(&track->waiting, fetch, link);
        else
            send_alone(clock, fetch, now);
    }
    track_watch_for_seek(track, now);
    drop_tracks_left_behind(clock, track, now);
}

/* Of the tracks with the best claim, the newest. */
static struct track *track_for(const struct video_clock *clock, const struct request *request)
{
    struct track *track, *found = NULL;
    enum claim best = CLAIM_COMING;

    TAILQ_FOREACH (track, &clock->tracks, link) {
        enum claim claim = track_claim(track, request);

        if (claim >= best) {
            best = claim;
            found = track;
        }
    }
    return found;
}

/* Ends the requests that the player has abandoned, now that it makes a new one. True if it has
 * turned to another segment, and is not just trying again. */
static bool dismiss_abandoned(struct video_clock *clock, struct track *track,
                              const struct request *request)
{
    bool dismissed = false, repeated = false;

    for (struct fetch *each = TAILQ_FIRST(&track->waiting), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (!each->abandoned)
            continue;
        dismissed = true;
        repeated |= request_equal(&each->request, request);
        TAILQ_REMOVE(&track->waiting, each, link);
        fetch_cut_off(each);
        TAILQ_INSERT_TAIL(&clock->answered, each, link);
    }
    return dismissed && !repeated;
}

static void place(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    /* A manifest never rides in a track's slot, because it would not be cut there. */
    struct track *track = fetch->request.manifest ? NULL : track_for(clock, &fetch->request);

    if (!track) {
        send_alone(clock, fetch, now);
        return;
    }
    bool turned = dismiss_abandoned(clock, track, &fetch->request);

    TAILQ_INSERT_TAIL(&track->waiting, fetch, link);
    /* If names cannot be guessed, abandoning one segment for another is the only sign of a seek. */
    if (turned && track->cargo == CARGO_PLAYER) {
        drop_track(clock, track, now);
        return;
    }
    serve_waiting(clock, track, now);
    /* A player that gave up on the skipped segment will not ask for it within the grace. */
    if (turned && track->seek_due != NEVER)
        track->seek_due = now;
}

static bool wants_manifest(const struct video_clock *clock, const struct request *request)
{
    return request->manifest && request->is_get && !clock->off;
}

void video_ask(struct video_clock *clock, const struct request *request, void *asker, nanos now)
{
    struct fetch *fetch = NEW(struct fetch);
    struct layout *layout = layouts_find(&clock->layouts, request);

    fetch->request = *request;
    fetch->asker = asker;
    if (wants_manifest(clock, request)) {
        clock->opening_ends = now + VIDEO_OPENING;
        manifest_prepare(&fetch->request);
    } else if (layout && request->is_get && request_bytes(request).end == TO_THE_END) {
        fetch->rest = stitch_new(request, layout);
        stitch_ask(fetch);
    }
    place(clock, fetch, now);
}

bool video_expects(const struct video_clock *clock, const struct request *request)
{
    return track_for(clock, request) || layouts_find(&clock->layouts, request);
}

void video_abandon(struct video_clock *clock, const void *asker)
{
    struct track *track;
    struct fetch *fetch;

    TAILQ_FOREACH (track, &clock->tracks, link)
        TAILQ_FOREACH (fetch, &track->waiting, link)
            fetch->abandoned |= fetch->asker == asker;
}

void video_read_on(struct video_clock *clock, struct fetch *piece, nanos now)
{
    place(clock, next_piece(piece), now);
}

/* Exchanges. */

/* A player that reads a file's index by itself lets the slots guess that file's ranges too. */
static void learn_index(struct video_clock *clock, const struct fetch *fetch)
{
    struct layout *layout = layouts_find(&clock->layouts, &fetch->request);
    struct bytes asked = request_bytes(&fetch->request);
    struct response response;

    if (!layout || !fetch->call.body_size || asked.first != layout->index.first ||
        asked.end != layout->index.end)
        return;
    if (response_read(&response, fetch->call.body, fetch->call.body_size))
        layout_read_index(layout, buffer_data(&response.body), response.body.size);
    buffer_free(&response.body);
}

static void arrived_alone(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    clock->next_step = step_after(now);
    if (wants_manifest(clock, &fetch->request))
        manifest_cut(fetch, clock->step_down, &clock->layouts);
    else if (fetch->request.is_get && fetch->call.next_sid && fetch->call.period_us && !clock->off)
        start_track(clock, fetch, now);
    else
        learn_index(clock, fetch);
    answer(clock, fetch, now);
}

void video_arrived(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    struct track *track = fetch->track;

    if (!fetch->sid) {
        arrived_alone(clock, fetch, now);
        return;
    }
    if (track)
        track_end_slot(track, fetch, now);
    if (track && !fetch_is_empty(fetch)) {
        TAILQ_INSERT_TAIL(&track->shelf, fetch, link);
        track->shelved++;
    } else {
        fetch_free(fetch);
    }
    if (track)
        serve_waiting(clock, track, now);
}

void video_repeat(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    call_free(&fetch->call);
    fetch->call = (struct call){0};
    send_alone(clock, fetch, now);
}

nanos video_deadline(const struct video_clock *clock)
{
    nanos deadline = NEVER;
    const struct fetch *fetch;
    const struct track *track;

    TAILQ_FOREACH (fetch, &clock->leaving, link)
        deadline = earlier(deadline, fetch->leaves);
    TAILQ_FOREACH (track, &clock->tracks, link)
        deadline = earlier(deadline, earlier(track->seek_due, track_deadline(track)));
    return deadline;
}

struct fetch *video_take_due(struct video_clock *clock, nanos now)
{
    struct fetch *fetch;

    for (struct track *track = TAILQ_FIRST(&clock->tracks), *next; track; track = next) {
        next = TAILQ_NEXT(track, link);
        if (track->seek_due <= now && !track_follow_seek(track, now)) {
            drop_track(clock, track, now);
            continue;
        }
        if (track_deadline(track) > now)
            continue;
        if (track->next_sid)
            return track_fill_slot(track);
        drop_track(clock, track, now);
    }
    TAILQ_FOREACH (fetch, &clock->leaving, link)
        if (fetch->leaves <= now)
            break;
    if (fetch)
        TAILQ_REMOVE(&clock->leaving, fetch, link);
    return fetch;
}

struct fetch *video_take_answer(struct video_clock *clock)
{
    return fetches_take_first(&clock->answered);
}

void video_init(struct video_clock *clock, bool off)
{
    *clock = (struct video_clock){.off = off};
    TAILQ_INIT(&clock->tracks);
    TAILQ_INIT(&clock->leaving);
    TAILQ_INIT(&clock->answered);
}

void video_free(struct video_clock *clock)
{
    for (struct track *track = TAILQ_FIRST(&clock->tracks), *next; track; track = next) {
        next = TAILQ_NEXT(track, link);
        drop_track(clock, track, 0);
    }
    fetches_free(&clock->leaving);
    fetches_free(&clock->answered);
    layouts_free(&clock->layouts);
}
