/* Shares a service's memory among holders and among sizes of response. A holder is a client
 * key, or the tag of a public reader's address.
 *
 * Each holder has a lane for each of four sizes. A reservation fits if its lane then holds no more
 * than stays free. So no holder can take all, and large reservations always leave room for small
 * ones. Lanes are served in rotation, and one whose first reservation does not fit is passed over.
 *
 * One large reservation at a time may run outside the limit, on the spare seat. That lets through
 * one that could never fit, and keeps a stream of small ones from starving the large.
 *
 * Public readers have an admission of their own, with half of the memory as its limit, and with
 * caps on each tag and each tunnel. Key holders may use whatever the public readers do not. */
#pragma once

#include "tunnel/rota.h"
#include "tunnel/table.h"

enum {
    SIZES = 4,

    /* The most reservations of a public reader's tag and tunnel, and the fraction of the limit that
     * they may have in each size. A single reservation may be larger. */
    TAG_RESERVATIONS_MAX = 64,
    TAG_FRACTION = 8,
    TUNNEL_RESERVATIONS_MAX = 16,
    TUNNEL_FRACTION = 32,
};

struct lane {
    TAILQ_ENTRY(lane) link;
    TAILQ_HEAD(, reservation) waiting;
    size_t held;
};

/* What a holder has open, or all the holders of an admission. */
struct holdings {
    size_t pending, live;        /* tunnels */
    size_t exchanges, requested; /* and the bytes of their requests */
};

struct holder {
    struct entry entry;
    struct admission *admission;
    struct holdings has;
    size_t granted, turns;
    struct lane lanes[SIZES];
    struct group callers;
};

/* What one public tunnel has in its holder's lanes, waiting or granted. A reservation over its caps
 * is deferred here, where it is in no other tunnel's way. */
struct quota {
    size_t count, bytes[SIZES];
    TAILQ_HEAD(, reservation) deferred;
};

/* One exchange's need of memory. Its owner sets only `holder`, and `quota` for a public reader. */
struct reservation {
    TAILQ_ENTRY(reservation) link;
    struct holder *holder;
    struct quota *quota;
    size_t bytes;
    unsigned size;
    enum {
        RESERVATION_NONE,
        RESERVATION_DEFERRED,
        RESERVATION_WAITING,
        RESERVATION_HELD,
        RESERVATION_SEATED
    } state;
};

struct admission {
    size_t limit, held; /* bytes; `held` leaves out the spare seat */
    bool seat_taken, is_public;
    const struct admission *other; /* that draws on the same memory, or NULL */
    struct holdings has;
    struct table holders;
    TAILQ_HEAD(, lane) lines[SIZES]; /* of lanes in which a reservation waits */
    unsigned next_line, next_seat_line;
    size_t waiting;
};

void admission_init(struct admission *admission, size_t limit);
/* Makes the two share `limit` bytes. It may be called again, with another limit. */
void admission_share(struct admission *keyed, struct admission *public, size_t limit);
/* No holder may be left. */
void admission_free(struct admission *admission);

struct holder *admission_holder(struct admission *admission, uint64_t key);
/* Frees the holder if it has no tunnel. */
void admission_review_holder(struct admission *admission, struct holder *holder);

void admission_join(struct admission *admission, struct reservation *reservation, size_t bytes);
/* The waiting reservation to grant next, or NULL if none fits. A tag is passed over unless it has
 * fewer turns than are free. */
struct reservation *admission_next(struct admission *admission, size_t free_turns);
void admission_grant(struct admission *admission, struct reservation *reservation);
/* Grants a reservation at once, or not at all. */
bool admission_take(struct admission *admission, struct reservation *reservation, size_t bytes);
bool admission_grow(struct admission *admission, struct reservation *reservation, size_t bytes);
/* Ends a reservation in any state. */
void admission_leave(struct admission *admission, struct reservation *reservation);

/* The rule by which a holder gets more of anything: it must then hold no more than stays free. */
static inline bool is_fair_share(size_t own, size_t wanted, size_t taken, size_t limit)
{
    return own + 2 * wanted + taken <= limit;
}
