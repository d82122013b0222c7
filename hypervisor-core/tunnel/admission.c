#include "tunnel/admission.h"

enum {
    /* Sizes end at these fractions of the limit. Past the last, only the spare seat will do. */
    SMALL_FRACTION = 64,
    MEDIUM_FRACTION = 8,
    LARGE_FRACTION = 2,
    /* How many lanes of one size are tried, which bounds the time that a search takes. */
    LANES_TRIED = 16,
};

void admission_init(struct admission *admission, size_t limit)
{
    *admission = (struct admission){.limit = limit};
    for (size_t i = 0; i < SIZES; i++)
        TAILQ_INIT(&admission->lines[i]);
}

void admission_share(struct admission *keyed, struct admission *public, size_t limit)
{
    keyed->limit = limit;
    keyed->other = public;
    public->limit = limit / 2;
    public->other = keyed;
    public->is_public = true;
}

void admission_free(struct admission *admission)
{
    table_free(&admission->holders);
}

struct holder *admission_holder(struct admission *admission, uint64_t key)
{
    struct entry *entry = table_find(&admission->holders, key);

    if (entry)
        return CONTAINER_OF(entry, struct holder, entry);
    struct holder *holder = NEW(struct holder);

    holder->entry.key = key;
    holder->admission = admission;
    for (size_t i = 0; i < SIZES; i++)
        TAILQ_INIT(&holder->lanes[i].waiting);
    table_add(&admission->holders, &holder->entry);
    return holder;
}

void admission_review_holder(struct admission *admission, struct holder *holder)
{
    if (holder->has.pending || holder->has.live)
        return;
    table_remove(&admission->holders, &holder->entry);
    free(holder);
}

static struct lane *lane_of(const struct reservation *reservation)
{
    return &reservation->holder->lanes[reservation->size];
}

static bool is_under_cap(size_t held, size_t wanted, size_t cap)
{
    return !held || held + wanted <= cap;
}

static bool tunnel_may_have(const struct admission *admission,
                            const struct reservation *reservation)
{
    const struct quota *quota = reservation->quota;
    size_t cap = admission->limit / TUNNEL_FRACTION;
    /* A page must not wait for its reader's downloads, and the count bounds what such ones add. */
    bool is_slight = reservation->bytes <= cap / TUNNEL_RESERVATIONS_MAX;

    return !quota ||
           (quota->count < TUNNEL_RESERVATIONS_MAX &&
            (is_slight || is_under_cap(quota->bytes[reservation->size], reservation->bytes, cap)));
}

static bool tag_may_have(const struct admission *admission, const struct reservation *reservation,
                         size_t free_turns)
{
    const struct holder *holder = reservation->holder;

    return !admission->is_public ||
           (holder->granted < TAG_RESERVATIONS_MAX && holder->turns < free_turns &&
            is_under_cap(lane_of(reservation)->held, reservation->bytes,
                         admission->limit / TAG_FRACTION));
}

static void start_waiting(struct admission *admission, struct reservation *reservation)
{
    if (reservation->quota) {
        reservation->quota->count++;
        reservation->quota->bytes[reservation->size] += reservation->bytes;
    }
    reservation->state = RESERVATION_WAITING;
    if (TAILQ_EMPTY(&lane_of(reservation)->waiting))
        TAILQ_INSERT_TAIL(&admission->lines[reservation->size], lane_of(reservation), link);
    TAILQ_INSERT_TAIL(&lane_of(reservation)->waiting, reservation, link);
    admission->waiting++;
}

void admission_join(struct admission *admission, struct reservation *reservation, size_t bytes)
{
    reservation->bytes = bytes;
    reservation->size = (unsigned)(bytes > admission->limit / SMALL_FRACTION) +
                        (unsigned)(bytes > admission->limit / MEDIUM_FRACTION) +
                        (unsigned)(bytes > admission->limit / LARGE_FRACTION);
    if (tunnel_may_have(admission, reservation)) {
        start_waiting(admission, reservation);
        return;
    }
    reservation->state = RESERVATION_DEFERRED;
    TAILQ_INSERT_TAIL(&reservation->quota->deferred, reservation, link);
}

/* Within its own limit, and within the memory that it shares. */
static size_t bytes_free(const struct admission *admission)
{
    const struct admission *other = admission->other;
    size_t limit = admission->limit;

    if (other) {
        size_t whole = MAX(limit, other->limit);

        limit = MIN(limit, whole - MIN(other->held, whole));
    }
    return limit - MIN(admission->held, limit);
}

static bool fits(const struct admission *admission, const struct reservation *reservation)
{
    return is_fair_share(lane_of(reservation)->held, reservation->bytes, 0, bytes_free(admission));
}

static bool needs_seat(const struct admission *admission, const struct reservation *reservation)
{
    return reservation->size > 0 && !fits(admission, reservation);
}

static struct reservation *
first_that(const struct admission *admission, unsigned first_line, size_t free_turns,
           bool (*test)(const struct admission *, const struct reservation *))
{
    for (unsigned i = 0; i < SIZES; i++) {
        const struct lane *lane = TAILQ_FIRST(&admission->lines[(first_line + i) % SIZES]);

        for (int tried = 0; lane && tried < LANES_TRIED; tried++, lane = TAILQ_NEXT(lane, link))
            if (test(admission, TAILQ_FIRST(&lane->waiting)) &&
                tag_may_have(admission, TAILQ_FIRST(&lane->waiting), free_turns))
                return TAILQ_FIRST(&lane->waiting);
    }
    return NULL;
}

/* Tags that wait only because of what they have already go to the back, so that they cannot hide a
 * newcomer from the search. */
static void pass_over_tags(struct admission *admission, size_t free_turns)
{
    for (size_t i = 0; i < SIZES; i++) {
        struct lane *lane = TAILQ_FIRST(&admission->lines[i]), *next;

        for (int tried = 0; lane && tried < LANES_TRIED; tried++, lane = next) {
            next = TAILQ_NEXT(lane, link);
            if (!lane->held && tag_may_have(admission, TAILQ_FIRST(&lane->waiting), free_turns))
                continue;
            TAILQ_REMOVE(&admission->lines[i], lane, link);
            TAILQ_INSERT_TAIL(&admission->lines[i], lane, link);
        }
    }
}

struct reservation *admission_next(struct admission *admission, size_t free_turns)
{
    if (!admission->waiting)
        return NULL;
    struct reservation *next =
        admission->seat_taken
            ? NULL
            : first_that(admission, admission->next_seat_line, free_turns, needs_seat);

    if (!next)
        next = first_that(admission, admission->next_line, free_turns, fits);
    if (!next && admission->is_public)
        pass_over_tags(admission, free_turns);
    return next;
}

static void stop_waiting(struct admission *admission, struct reservation *reservation)
{
    TAILQ_REMOVE(&lane_of(reservation)->waiting, reservation, link);
    if (TAILQ_EMPTY(&lane_of(reservation)->waiting))
        TAILQ_REMOVE(&admission->lines[reservation->size], lane_of(reservation), link);
    admission->waiting--;
}

static void hold(struct admission *admission, const struct reservation *reservation, size_t bytes)
{
    lane_of(reservation)->held += bytes;
    admission->held += bytes;
}

void admission_grant(struct admission *admission, struct reservation *reservation)
{
    TAILQ_REMOVE(&admission->lines[reservation->size], lane_of(reservation), link);
    TAILQ_INSERT_TAIL(&admission->lines[reservation->size], lane_of(reservation), link);
    stop_waiting(admission, reservation);
    reservation->holder->granted++;
    reservation->state = fits(admission, reservation) ? RESERVATION_HELD : RESERVATION_SEATED;
    if (reservation->state == RESERVATION_HELD) {
        hold(admission, reservation, reservation->bytes);
        admission->next_line = reservation->size + 1;
    } else {
        admission->seat_taken = true;
        admission->next_seat_line = reservation->size + 1;
    }
}

bool admission_take(struct admission *admission, struct reservation *reservation, size_t bytes)
{
    admission_join(admission, reservation, bytes);
    if (reservation->state == RESERVATION_WAITING &&
        tag_may_have(admission, reservation, SIZE_MAX) &&
        (fits(admission, reservation) ||
         (!admission->seat_taken && needs_seat(admission, reservation))))
        admission_grant(admission, reservation);
    else
        admission_leave(admission, reservation);
    return reservation->state != RESERVATION_NONE;
}

bool admission_grow(struct admission *admission, struct reservation *reservation, size_t bytes)
{
    bool is_held = reservation->state == RESERVATION_HELD;

    if (is_held ? bytes > bytes_free(admission) : reservation->bytes + bytes > admission->limit)
        return false;
    if (reservation->quota)
        reservation->quota->bytes[reservation->size] += bytes;
    reservation->bytes += bytes;
    hold(admission, reservation, is_held ? bytes : 0);
    return true;
}

static void refund_tunnel(struct admission *admission, const struct reservation *reservation)
{
    struct quota *quota = reservation->quota;

    quota->count--;
    quota->bytes[reservation->size] -= reservation->bytes;
    for (struct reservation *each = TAILQ_FIRST(&quota->deferred), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        if (tunnel_may_have(admission, each)) {
            TAILQ_REMOVE(&quota->deferred, each, link);
            start_waiting(admission, each);
        }
    }
}

void admission_leave(struct admission *admission, struct reservation *reservation)
{
    if (reservation->state == RESERVATION_DEFERRED) {
        TAILQ_REMOVE(&reservation->quota->deferred, reservation, link);
    } else if (reservation->state == RESERVATION_WAITING) {
        stop_waiting(admission, reservation);
    } else if (reservation->state == RESERVATION_HELD) {
        lane_of(reservation)->held -= reservation->bytes;
        admission->held -= reservation->bytes;
    } else if (reservation->state == RESERVATION_SEATED) {
        admission->seat_taken = false;
    }
    reservation->holder->granted -= reservation->state > RESERVATION_WAITING;
    if (reservation->quota && reservation->state >= RESERVATION_WAITING)
        refund_tunnel(admission, reservation);
    reservation->state = RESERVATION_NONE;
}
