#include "gpace/video.h"

/* How far past a track's last slot a request may be, and still wait for the clock. */
#define READ_AHEAD_MAX 8

/* What a track's slots carry. The wire does not show it. */
enum cargo {
    CARGO_GUESS,  /* the last request, with its counter advanced */
    CARGO_PLAYER, /* names cannot be guessed, so the request that the player has waiting */
    CARGO_NONE,   /* the title has ended, or the player was late */
};

/* The segments of one rendition. */
struct track {
    TAILQ_ENTRY(track) link;
    uint64_t next_sid; /* 0 after the cluster's last segment */
    nanos period, due;
    unsigned burst_left;
    struct fetch *flying;

    enum cargo cargo;
    struct request last; /* of the last segment that was found */
    int counter;
    bool guessed_right;
    uint64_t after_miss; /* the `next_sid` of the first slot that brought no segment */

    struct fetch_list waiting, shelf; /* readers with no response, and responses with no reader */
    size_t shelved;
    nanos position;
};

void fetch_free(struct fetch *fetch)
{
    request_free(&fetch->request);
    call_free(&fetch->call);
    free(fetch);
}

static struct fetch *take_first(struct fetch_list *list)
{
    struct fetch *fetch = TAILQ_FIRST(list);

    if (fetch)
        TAILQ_REMOVE(list, fetch, link);
    return fetch;
}

static void free_all(struct fetch_list *list)
{
    for (struct fetch *fetch; (fetch = take_first(list));)
        fetch_free(fetch);
}

/* A whole step is left to the player, so the time it takes over a response does not show. */
static nanos step_after(nanos time)
{
    return on_grid(time + VIDEO_STEP, VIDEO_STEP);
}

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
    for (struct fetch *fetch; (fetch = take_first(&track->waiting));)
        send_alone(clock, fetch, now);
    if (track->flying)
        track->flying->track = NULL;
    free_all(&track->shelf);
    request_free(&track->last);
    TAILQ_REMOVE(&clock->tracks, track, link);
    clock->track_count--;
    free(track);
}

static struct track *add_track(struct video_clock *clock, const struct fetch *first, nanos now)
{
    struct track *track = NEW(struct track);

    track->next_sid = first->call.next_sid;
    track->period = first->call.period_us * MICROSECOND;
    track->due = step_after(now);
    track->burst_left = VIDEO_BURST;
    track->counter = request_counter(&first->request);
    track->cargo = track->counter == NO_COUNTER ? CARGO_PLAYER : CARGO_GUESS;
    track->position = clock->position;
    request_copy(&track->last, &first->request);
    TAILQ_INIT(&track->waiting);
    TAILQ_INIT(&track->shelf);
    TAILQ_INSERT_TAIL(&clock->tracks, track, link);
    clock->track_count++;
    return track;
}

static bool is_within(const struct request *from, int counter, int steps,
                      const struct request *request)
{
    struct request guess;

    if (counter == NO_COUNTER || !request_akin(from, request, counter))
        return false;
    request_copy(&guess, from);
    bool found = false;

    while (!found && steps--) {
        request_advance(&guess, counter);
        found = request_equal(&guess, request);
    }
    request_free(&guess);
    return found;
}

/* `track` starts with the segment that `old` missed, which shows how the names really go on. It
 * gets no burst, since a player that was late would only be late again. */
static void take_over(struct track *track, const struct track *old, nanos left)
{
    if (track->counter != NO_COUNTER)
        track->counter = request_counter_between(&old->last, &track->last);
    track->cargo =
        is_within(&old->last, track->counter, 1, &track->last) ? CARGO_GUESS : CARGO_PLAYER;
    track->burst_left = 0;
    track->due = step_after(left + track->period);
}

/* Whether `fetch` got what one of the track's slots was for. */
static bool repeats_slot(const struct track *track, const struct fetch *fetch)
{
    const struct fetch *unread;

    TAILQ_FOREACH (unread, &track->shelf, link)
        if (memcmp(unread->request.hashes, fetch->request.hashes, REQUEST_PREFIX_SIZE) == 0)
            return !request_equal(&unread->request, &fetch->request);
    return track->after_miss == fetch->call.next_sid;
}

static void start_track(struct video_clock *clock, const struct fetch *first, nanos now)
{
    struct track *track = add_track(clock, first, now), *old;

    TAILQ_FOREACH (old, &clock->tracks, link)
        if (repeats_slot(old, first))
            break;
    if (old) {
        take_over(track, old, first->leaves);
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

static struct fetch *on_shelf(const struct track *track, const struct request *request)
{
    struct fetch *fetch;

    TAILQ_FOREACH (fetch, &track->shelf, link)
        if (request_equal(&fetch->request, request))
            break;
    return fetch;
}

static bool is_coming(const struct track *track, const struct request *request)
{
    if (!track->next_sid || track->cargo == CARGO_NONE || !request->is_get)
        return false;
    /* Until a guess has proved right, any such name may be the real second segment. */
    if (track->cargo == CARGO_PLAYER || !track->guessed_right)
        return request_akin(&track->last, request, track->counter);
    return is_within(&track->last, track->counter, READ_AHEAD_MAX, request);
}

static void place(struct video_clock *clock, struct track *track, struct fetch *fetch, nanos now)
{
    struct fetch *ready = on_shelf(track, &fetch->request);

    if (ready) {
        TAILQ_REMOVE(&track->shelf, ready, link);
        track->shelved--;
        ready->reader = fetch->reader;
        TAILQ_INSERT_TAIL(&clock->answered, ready, link);
        fetch_free(fetch);
    } else if (is_coming(track, &fetch->request)) {
        TAILQ_INSERT_TAIL(&track->waiting, fetch, link);
    } else {
        send_alone(clock, fetch, now);
    }
}

static void place_waiting(struct video_clock *clock, struct track *track, nanos now)
{
    struct fetch_list waiting = TAILQ_HEAD_INITIALIZER(waiting);

    TAILQ_CONCAT(&waiting, &track->waiting, link);
    for (struct fetch *fetch; (fetch = take_first(&waiting));)
        place(clock, track, fetch, now);
}

static struct track *track_for(const struct video_clock *clock, const struct request *request)
{
    struct track *track, *newest = NULL;

    TAILQ_FOREACH (track, &clock->tracks, link) {
        if (on_shelf(track, request))
            return track;
        if (is_coming(track, request))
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

/* Slots. */

static struct fetch *fill_slot(struct track *track)
{
    struct fetch *fetch = track->cargo == CARGO_PLAYER ? take_first(&track->waiting) : NULL;

    if (!fetch)
        fetch = NEW(struct fetch);
    if (track->cargo == CARGO_GUESS) {
        request_copy(&fetch->request, &track->last);
        request_advance(&fetch->request, track->counter);
    }
    fetch->sid = track->next_sid;
    fetch->leaves = track->due;
    fetch->track = track;
    return track->flying = fetch;
}

/* HyPace answers with nothing if the slot was empty, or its request belongs to another schedule. */
static bool is_empty(const struct fetch *fetch)
{
    return !fetch->request.size || (fetch->call.verdict == VERDICT_OK && !fetch->call.body_size);
}

static void end_slot(struct track *track, const struct fetch *fetch, nanos now)
{
    track->flying = NULL;
    track->next_sid = track->shelved + 1 < VIDEO_SHELF_MAX ? fetch->call.next_sid : 0;
    track->burst_left -= track->burst_left != 0;
    track->due = track->burst_left ? step_after(now) : track->due + track->period;
    if (track->cargo == CARGO_NONE)
        return;
    if (is_empty(fetch) || fetch->refused) {
        track->cargo = CARGO_NONE;
        track->after_miss = fetch->call.next_sid;
        return;
    }
    track->guessed_right = true;
    request_free(&track->last);
    request_copy(&track->last, &fetch->request);
}

static void unload(struct video_clock *clock, struct fetch *fetch, nanos now)
{
    struct track *track = fetch->track;

    if (fetch->reader && fetch->sid && is_empty(fetch)) {
        call_free(&fetch->call);
        *fetch = (struct fetch){.reader = fetch->reader, .request = fetch->request};
        send_alone(clock, fetch, now);
    } else if (fetch->reader) {
        TAILQ_INSERT_TAIL(&clock->answered, fetch, link);
    } else if (track && !is_empty(fetch)) {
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
        end_slot(track, fetch, now);
    unload(clock, fetch, now);
    if (track)
        place_waiting(clock, track, now);
}

static nanos track_deadline(const struct track *track)
{
    if (track->flying)
        return NEVER;
    return track->next_sid ? track->due : track->due + VIDEO_SHELF_MAX * track->period;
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
            return fill_slot(track);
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
    return take_first(&clock->answered);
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
    free_all(&clock->leaving);
    free_all(&clock->answered);
}
