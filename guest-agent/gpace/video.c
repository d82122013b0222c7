#include "gpace/video.h"

/* Sends a request as an exchange of its own, outside any track's slots. */
static void send_alone(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    fetch->leaves =
        now < clock->opening_ends ? later(on_grid(now, VIDEO_STEP), clock->next_step) : now;
    TAILQ_INSERT_TAIL(&clock->leaving, fetch, link);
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
    struct track *track = track_new(first, now), *old;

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

/* The player has left a rendition if it has gone well past it in another. At a title's end it
 * stops in all of them together, so none is dropped then. */
static void advance_player(struct video_clock *clock, struct track *asked, nanos now)
{
    asked->position += asked->period;
    clock->position = later(clock->position, asked->position);
    for (struct track *each = TAILQ_FIRST(&clock->tracks), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (each->position + 2 * (each->period + asked->period) < asked->position)
            drop_track(clock, each, now);
    }
}

/* Readers. */

static void place(struct video_clock *clock, struct track *track, struct fetch *fetch, nanos now)
{
    struct fetch *ready = track_on_shelf(track, &fetch->request);

    if (ready) {
        TAILQ_REMOVE(&track->shelf, ready, link);
        track->shelved--;
        ready->reader = fetch->reader;
        TAILQ_INSERT_TAIL(&clock->answered, ready, link);
        fetch_free(fetch);
    } else if (track_will_bring(track, &fetch->request)) {
        TAILQ_INSERT_TAIL(&track->waiting, fetch, link);
    } else {
        send_alone(clock, fetch, now);
    }
}

static void place_waiting(struct video_clock *clock, struct track *track, nanos now)
{
    struct fetch_list waiting = TAILQ_HEAD_INITIALIZER(waiting);

    TAILQ_CONCAT(&waiting, &track->waiting, link);
    for (struct fetch *fetch; (fetch = fetches_take_first(&waiting));)
        place(clock, track, fetch, now);
}

static struct track *track_for(const struct video_clock *clock, const struct request *request)
{
    struct track *track, *newest = NULL;

    TAILQ_FOREACH (track, &clock->tracks, link) {
        if (track_on_shelf(track, request))
            return track;
        if (track_will_bring(track, request))
            newest = track;
    }
    return newest;
}

void video_ask(struct video_clock *clock, const struct request *request, void *reader, nanos now)
{
    struct fetch *fetch = NEW(struct fetch);
    struct track *track = track_for(clock, request);

    fetch->request = *request;
    fetch->reader = reader;
    if (request->is_manifest && !clock->off)
        clock->opening_ends = now + VIDEO_OPENING;
    if (track) {
        place(clock, track, fetch, now);
        advance_player(clock, track, now);
    } else {
        send_alone(clock, fetch, now);
    }
}

/* Exchanges. */

static void unload(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    struct track *track = fetch->track;

    if (fetch->reader && fetch->sid && fetch_is_empty(fetch)) {
        call_free(&fetch->call);
        *fetch = (struct fetch){.reader = fetch->reader, .request = fetch->request};
        send_alone(clock, fetch, now);
    } else if (fetch->reader) {
        TAILQ_INSERT_TAIL(&clock->answered, fetch, link);
    } else if (track && !fetch_is_empty(fetch)) {
        TAILQ_INSERT_TAIL(&track->shelf, fetch, link);
        track->shelved++;
    } else {
        fetch_free(fetch);
    }
}

void video_arrived(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    struct track *track = fetch->track;
    bool is_segment = fetch->request.is_get && fetch->call.next_sid && fetch->call.period_us;

    if (!fetch->sid)
        clock->next_step = step_after(now);
    if (!fetch->sid && is_segment && !clock->off)
        start_track(clock, fetch, now);
    if (track)
        track_end_slot(track, fetch, now);
    unload(clock, fetch, now);
    if (track)
        place_waiting(clock, track, now);
}

nanos video_deadline(const struct video_clock *clock)
{
    nanos deadline = NEVER;
    const struct fetch *fetch;
    const struct track *track;

    TAILQ_FOREACH (fetch, &clock->leaving, link)
        deadline = earlier(deadline, fetch->leaves);
    TAILQ_FOREACH (track, &clock->tracks, link)
        deadline = earlier(deadline, track_deadline(track));
    return deadline;
}

struct fetch *video_take_due(struct video_clock *clock, nanos now)
{
    struct fetch *fetch;

    for (struct track *track = TAILQ_FIRST(&clock->tracks), *next; track; track = next) {
        next = TAILQ_NEXT(track, link);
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
}
