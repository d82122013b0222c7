/* Shares a service's memory among client keys and among sizes of response.
 *
 * Each key has a lane for each of four sizes. A reservation fits if its lane then holds no more
 * than stays free. So no key can take all, and large reservations always leave room for small ones.
 * Lanes are served in rotation, and one whose first reservation does not fit is passed over.
 *
 * One large reservation at a time may run outside the limit, on the spare seat. That lets through
 * one that could never fit, and keeps a stream of small ones from starving the large. */
#pragma once

#include "tunnel/table.h"

enum {
    SIZES = 4,
};

struct lane {
    TAILQ_ENTRY(lane) link;
    TAILQ_HEAD(, reservation) waiting;
    size_t held;
};

/* What one client key has of a service. */
struct holder {
    struct entry entry;
    size_t pending, live; /* tunnels */
    size_t requested;     /* bytes of requests */
    struct lane lanes[SIZES];
};

/* One exchange's need of memory. Its owner sets only `holder`. */
struct reservation {
    TAILQ_ENTRY(reservation) link;
    struct holder *holder;
    size_t bytes;
    unsigned size;
    enum {
        RESERVATION_NONE,
        RESERVATION_WAITING,
        RESERVATION_HELD,
        RESERVATION_SEATED
    } state;
};

struct admission {
    size_t limit, held; /* bytes; `held` leaves out the spare seat */
    bool seat_taken;
    struct table holders;
    TAILQ_HEAD(, lane) lines[SIZES]; /* of lanes in which a reservation waits */
    unsigned next_line, next_seat_line;
    size_t waiting;
};

void admission_init(struct admission *admission, size_t limit);
/* No holder may be left. */
void admission_free(struct admission *admission);

struct holder *admission_holder(struct admission *admission, uint64_t key);
/* Frees the holder if it has no tunnel. */
void admission_review_holder(struct admission *admission, struct holder *holder);

void admission_join(struct admission *admission, struct reservation *reservation, size_t bytes);
/* The waiting reservation to grant next, or NULL if none fits. */
struct reservation *admission_next(const struct admission *admission);
void admission_grant(struct admission *admission, struct reservation *reservation);
/* Grants a reservation at once, or not at all. */
bool admission_take(struct admission *admission, struct reservation *reservation, size_t bytes);
bool admission_grow(struct admission *admission, struct reservation *reservation, size_t bytes);
/* Ends a reservation in any state. */
void admission_leave(struct admission *admission, struct reservation *reservation);

/* The rule by which a key gets more of anything: it must then hold no more than stays free. */
static inline bool is_fair_share(size_t own, size_t wanted, size_t taken, size_t limit)
{
    return own + 2 * wanted + taken <= limit;
}
