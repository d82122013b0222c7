/* What a request's hashes select in a schedule database. */
#pragma once

#include "tunnel/schedule_db.h"

struct choice {
    /* Public. */
    const struct schedule *schedule; /* NULL for an unknown name or sid */
    bool is_entry;                   /* no guest may change that schedule */

    /* Secret. */
    uint64_t named_sid; /* that of a cover, which no guest may change; otherwise 0 */
    bool for_guest;
    uint32_t recipe;
    struct slice request; /* the guest's part of the message */
};

struct choice choice_make(const struct schedule_db *db, struct slice message);
