#include "reader/video/track.h"

enum {
    /* How many segments a player may ask for at once, and have them all wait for their slots. */
    READ_AHEAD_MAX = 8,
};

static bool is_segment_of(const struct layout *layout, const struct request *request)
{
    struct bytes asked = request_bytes(request), piece = layout_piece_at(layout, asked.first);

    return layout->segments && asked.first == piece.first && asked.end == piece.end;
}

struct track *track_new(const struct fetch *first, struct layout *layout, nanos now)
{
    struct track *track = NEW(struct track);

    track->next_sid = first->call.next_sid;
    track->period = first->call.period_us * MICROSECOND;
    track->due = step_after(now);
    track->seek_due = NEVER;
    track->burst_left = VIDEO_BURST;
    track->counter = request_counter(&first->request);
    if (layout && is_segment_of(layout, &first->request))
        track->layout = layout_hold(layout);
    track->guessed_right = track->layout;
    track->cargo = track->layout || track->counter != NO_COUNTER ? CARGO_GUESS : CARGO_PLAYER;
    request_copy(&track->last, &first->request);
    TAILQ_INIT(&track->waiting);
    TAILQ_INIT(&track->shelf);
    return track;
}

void track_free(struct track *track)
{
    if (track->flying)
        track->flying->track = NULL;
    if (track->last_read)
        fetch_free(track->last_read);
    fetches_free(&track->shelf);
    layout_release(track->layout);
    request_free(&track->last);
    free(track);
}

/* Guessing. */

/* Turns a request into the one for the next segment. False if there is none to be guessed. */
static bool advance(const struct track *track, struct request *guess)
{
    if (track->layout) {
        struct bytes next = layout_piece_at(track->layout, request_bytes(guess).end);

        if (next.end)
            request_set_bytes(guess, next);
        return next.end;
    }
    if (track->counter != NO_COUNTER)
        request_advance(guess, track->counter);
    return track->counter != NO_COUNTER;
}

static bool is_within(const struct track *track, const struct request *from, size_t steps,
                      const struct request *request)
{
    struct request guess;
    bool found = false;

    if (!request_akin(from, request, track->counter))
        return false;
    request_copy(&guess, from);
    while (!found && steps-- && advance(track, &guess))
        found = request_equal(&guess, request);
    request_free(&guess);
    return found;
}

void track_take_over(struct track *track, const struct track *old, nanos left)
{
    int differing = request_counter_between(&old->last, &track->last);

    if (track->counter != NO_COUNTER && differing != NO_COUNTER)
        track->counter = differing;
    track->guessed_right = is_within(track, &old->last, 1, &track->last);
    track->cargo = track->guessed_right ? CARGO_GUESS : CARGO_PLAYER;
    track->is_regular = request_follows(&old->last, &track->last, track->counter);
    /* There is no burst, because a player that missed one slot would miss those too. */
    track->burst_left = 0;
    track->due = step_after(left + track->period);
}

bool track_repeated_by(const struct track *track, const struct fetch *fetch)
{
    const struct fetch *unread;

    TAILQ_FOREACH (unread, &track->shelf, link)
        if (memcmp(unread->request.hashes, fetch->request.hashes, REQUEST_PREFIX_SIZE) == 0)
            return !request_equal(&unread->request, &fetch->request);
    return track->after_miss == fetch->call.next_sid;
}

/* Askers. */

static struct fetch *held(const struct track *track, const struct request *request)
{
    struct fetch *fetch;

    TAILQ_FOREACH (fetch, &track->shelf, link)
        if (request_equal(&fetch->request, request))
            return fetch;
    fetch = track->last_read;
    return fetch && request_equal(&fetch->request, request) ? fetch : NULL;
}

static bool will_bring(const struct track *track, const struct request *request)
{
    if (!track->next_sid || track->cargo == CARGO_NONE || !request->is_get)
        return false;
    /* Until a guess has proved right, any such name may be the real second segment. */
    if (track->cargo == CARGO_PLAYER || !track->guessed_right)
        return request_akin(&track->last, request, track->counter);
    return is_within(track, &track->last, READ_AHEAD_MAX, request);
}

enum claim track_claim(const struct track *track, const struct request *request)
{
    const struct fetch *fetch = held(track, request);

    if (fetch)
        return fetch == TAILQ_FIRST(&track->shelf) ? CLAIM_NEXT : CLAIM_HELD;
    if (!will_bring(track, request))
        return CLAIM_NONE;
    return !track->shelved && request_follows(&track->last, request, track->counter) ? CLAIM_NEXT
                                                                                     : CLAIM_COMING;
}

bool track_has_unread(const struct track *track)
{
    return track->shelved && !TAILQ_FIRST(&track->shelf)->refused;
}

static void unshelve(struct track *track, struct fetch *fetch)
{
    TAILQ_REMOVE(&track->shelf, fetch, link);
    track->shelved--;
}

bool track_lend(struct track *track, struct fetch *fetch)
{
    struct fetch *ready = held(track, &fetch->request), *spent = ready;

    if (!ready)
        return false;
    fetch_borrow(fetch, ready);
    if (ready == track->last_read)
        return true;
    unshelve(track, ready);
    track->read_up_to = later(track->read_up_to, ready->leaves);
    track->position += track->period;
    /* A failure is told only once, so that the player's next try reaches the server. */
    if (ready->call.verdict == VERDICT_OK && !ready->refused) {
        spent = track->last_read;
        track->last_read = ready;
    }
    if (spent)
        fetch_free(spent);
    return true;
}

/* Seeking. */

static struct fetch *first_skipped(const struct track *track)
{
    struct fetch *oldest = TAILQ_FIRST(&track->shelf);

    return oldest && oldest->leaves < track->read_up_to ? oldest : NULL;
}

/* Whether the player waits for a segment, and has not asked for one that comes before it. */
static bool waits_beyond_a_gap(const struct track *track)
{
    const struct fetch *fetch = TAILQ_FIRST(&track->waiting);
    size_t count = 0;

    if (!fetch)
        return false;
    if (track->shelved)
        return true;
    if (track->cargo == CARGO_PLAYER)
        return track->is_regular && !request_follows(&track->last, &fetch->request, track->counter);
    TAILQ_FOREACH (fetch, &track->waiting, link)
        count++;
    TAILQ_FOREACH (fetch, &track->waiting, link)
        if (!is_within(track, &track->last, MIN(count, READ_AHEAD_MAX), &fetch->request))
            return track->guessed_right;
    return false;
}

void track_watch_for_seek(struct track *track, nanos now)
{
    if (!first_skipped(track) && !waits_beyond_a_gap(track))
        track->seek_due = NEVER;
    else if (track->seek_due == NEVER)
        track->seek_due = on_grid(now + VIDEO_SEEK_GRACE, VIDEO_STEP);
}

bool track_follow_seek(struct track *track, nanos now)
{
    unsigned skipped = 0;

    track->seek_due = NEVER;
    for (struct fetch *fetch; (fetch = first_skipped(track)); skipped++) {
        unshelve(track, fetch);
        fetch_free(fetch);
    }
    /* The skipped segments were the player's buffer, so the next slot brings a burst with it. */
    if (skipped && track->next_sid) {
        track->burst_left = 1 + MIN(skipped, VIDEO_BURST);
        track->due = on_grid(now, VIDEO_STEP);
    }
    return !waits_beyond_a_gap(track);
}

/* Slots. */

struct fetch *track_fill_slot(struct track *track)
{
    struct fetch *fetch = NEW(struct fetch), *waiting = TAILQ_FIRST(&track->waiting);

    if (track->cargo == CARGO_PLAYER && waiting)
        request_copy(&fetch->request, &waiting->request);
    if (track->cargo == CARGO_GUESS) {
        request_copy(&fetch->request, &track->last);
        if (!advance(track, &fetch->request))
            request_free(&fetch->request);
    }
    fetch->sid = track->next_sid;
    fetch->leaves = track->due;
    fetch->track = track;
    return track->flying = fetch;
}

/* Some players ask for one segment past a title's end. The cluster's last schedule is drawn twice,
 * so that its longest title has a slot for that request too. */
static void choose_next_sid(struct track *track, const struct fetch *fetch)
{
    bool was_last = !fetch->call.next_sid && fetch->call.period_us;

    track->closing = was_last && !track->closing && track->counter != NO_COUNTER;
    track->next_sid = track->closing ? fetch->sid : fetch->call.next_sid;
    if (track->shelved + 1 >= VIDEO_SHELF_MAX)
        track->next_sid = 0;
}

void track_end_slot(struct track *track, const struct fetch *fetch, nanos now)
{
    track->flying = NULL;
    choose_next_sid(track, fetch);
    track->burst_left -= track->burst_left != 0;
    track->due = track->burst_left ? step_after(now) : track->due + track->period;
    if (track->cargo == CARGO_NONE)
        return;
    if (fetch_is_empty(fetch) || fetch->refused) {
        track->cargo = CARGO_NONE;
        track->after_miss = fetch->call.next_sid;
        return;
    }
    track->guessed_right = true;
    track->is_regular = request_follows(&track->last, &fetch->request, track->counter);
    request_free(&track->last);
    request_copy(&track->last, &fetch->request);
}

nanos track_deadline(const struct track *track)
{
    if (track->flying)
        return NEVER;
    return track->next_sid ? track->due : track->due + VIDEO_SHELF_MAX * track->period;
}
