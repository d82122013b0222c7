/* What a request's hashes select in a schedule database. */
#pragma once

#include "tunnel/schedule_db.h"

struct choice {
    /* Public. */
    const struct schedule *schedule; /* NULL for an unknown name or sid */

    /* Secret. */
    uint64_t cover_sid; /* 0 unless it is a cover request */
    bool for_guest;
    uint32_t recipe;
    struct slice request; /* the guest's part of the message */
};

struct choice choice_make(const struct schedule_db *db, struct slice message);
