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
    for (size_t i = 0; i < SIZES; i++)
        TAILQ_INIT(&holder->lanes[i].waiting);
    table_add(&admission->holders, &holder->entry);
    return holder;
}

void admission_review_holder(struct admission *admission, struct holder *holder)
{
    if (holder->pending || holder->live)
        return;
    table_remove(&admission->holders, &holder->entry);
    free(holder);
}

static struct lane *lane_of(const struct reservation *reservation)
{
    return &reservation->holder->lanes[reservation->size];
}

void admission_join(struct admission *admission, struct reservation *reservation, size_t bytes)
{
    reservation->bytes = bytes;
    reservation->size = (unsigned)(bytes > admission->limit / SMALL_FRACTION) +
                        (unsigned)(bytes > admission->limit / MEDIUM_FRACTION) +
                        (unsigned)(bytes > admission->limit / LARGE_FRACTION);
    reservation->state = RESERVATION_WAITING;
    if (TAILQ_EMPTY(&lane_of(reservation)->waiting))
        TAILQ_INSERT_TAIL(&admission->lines[reservation->size], lane_of(reservation), link);
    TAILQ_INSERT_TAIL(&lane_of(reservation)->waiting, reservation, link);
    admission->waiting++;
}

static bool fits(const struct admission *admission, const struct reservation *reservation)
{
    return is_fair_share(lane_of(reservation)->held, reservation->bytes, admission->held,
                         admission->limit);
}

static bool needs_seat(const struct admission *admission, const struct reservation *reservation)
{
    return reservation->size > 0 && !fits(admission, reservation);
}

static struct reservation *first_that(const struct admission *admission, unsigned first_line,
                                      bool (*test)(const struct admission *,
                                                   const struct reservation *))
{
    for (unsigned i = 0; i < SIZES; i++) {
        const struct lane *lane = TAILQ_FIRST(&admission->lines[(first_line + i) % SIZES]);

        for (int tried = 0; lane && tried < LANES_TRIED; tried++, lane = TAILQ_NEXT(lane, link))
            if (test(admission, TAILQ_FIRST(&lane->waiting)))
                return TAILQ_FIRST(&lane->waiting);
    }
    return NULL;
}

struct reservation *admission_next(const struct admission *admission)
{
    struct reservation *next =
        admission->seat_taken ? NULL : first_that(admission, admission->next_seat_line, needs_seat);

    return next ? next : first_that(admission, admission->next_line, fits);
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
    if (fits(admission, reservation) ||
        (!admission->seat_taken && needs_seat(admission, reservation)))
        admission_grant(admission, reservation);
    else
        admission_leave(admission, reservation);
    return reservation->state != RESERVATION_NONE;
}

bool admission_grow(struct admission *admission, struct reservation *reservation, size_t bytes)
{
    bool is_held = reservation->state == RESERVATION_HELD;

    if ((is_held ? admission->held : reservation->bytes) + bytes > admission->limit)
        return false;
    reservation->bytes += bytes;
    hold(admission, reservation, is_held ? bytes : 0);
    return true;
}

void admission_leave(struct admission *admission, struct reservation *reservation)
{
    if (reservation->state == RESERVATION_WAITING) {
        stop_waiting(admission, reservation);
    } else if (reservation->state == RESERVATION_HELD) {
        lane_of(reservation)->held -= reservation->bytes;
        admission->held -= reservation->bytes;
    } else if (reservation->state == RESERVATION_SEATED) {
        admission->seat_taken = false;
    }
    reservation->state = RESERVATION_NONE;
}
