#include "gpace/track.h"

enum {
    /* How many segments ahead a request may be, and still wait for its slot. */
    READ_AHEAD_MAX = 8,
};

struct track *track_new(const struct fetch *first, nanos now)
{
    struct track *track = NEW(struct track);

    track->next_sid = first->call.next_sid;
    track->period = first->call.period_us * MICROSECOND;
    track->due = step_after(now);
    track->burst_left = VIDEO_BURST;
    track->counter = request_counter(&first->request);
    track->cargo = track->counter == NO_COUNTER ? CARGO_PLAYER : CARGO_GUESS;
    request_copy(&track->last, &first->request);
    TAILQ_INIT(&track->waiting);
    TAILQ_INIT(&track->shelf);
    return track;
}

void track_free(struct track *track)
{
    if (track->flying)
        track->flying->track = NULL;
    fetches_free(&track->shelf);
    request_free(&track->last);
    free(track);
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

void track_take_over(struct track *track, const struct track *old, nanos left)
{
    int differing = request_counter_between(&old->last, &track->last);

    if (track->counter != NO_COUNTER && differing != NO_COUNTER)
        track->counter = differing;
    track->cargo =
        is_within(&old->last, track->counter, 1, &track->last) ? CARGO_GUESS : CARGO_PLAYER;
    /* A player that was late would only be late for a burst too. */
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

struct fetch *track_on_shelf(const struct track *track, const struct request *request)
{
    struct fetch *fetch;

    TAILQ_FOREACH (fetch, &track->shelf, link)
        if (request_equal(&fetch->request, request))
            break;
    return fetch;
}

bool track_will_bring(const struct track *track, const struct request *request)
{
    if (!track->next_sid || track->cargo == CARGO_NONE || !request->is_get)
        return false;
    /* Until a guess has proved right, any such name may be the real second segment. */
    if (track->cargo == CARGO_PLAYER || !track->guessed_right)
        return request_akin(&track->last, request, track->counter);
    return is_within(&track->last, track->counter, READ_AHEAD_MAX, request);
}

struct fetch *track_fill_slot(struct track *track)
{
    struct fetch *fetch = track->cargo == CARGO_PLAYER ? fetches_take_first(&track->waiting) : NULL;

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
    request_free(&track->last);
    request_copy(&track->last, &fetch->request);
}

nanos track_deadline(const struct track *track)
{
    if (track->flying)
        return NEVER;
    return track->next_sid ? track->due : track->due + VIDEO_SHELF_MAX * track->period;
}
