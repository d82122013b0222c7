/* A validated schedule database: one service's schedule set. See docs/reference/hypace.md. */
#pragma once

#include "tunnel/schedule.h"
#include "tunnel/wire.h"

enum {
    SCHEDULE_DB_VERSION = 1,
    CHECKSUM_SIZE = 32,
};

#define SCHEDULE_DB_SIZE_MAX (1024 * MIB)

struct schedule_db {
    uint8_t *file;
    const uint8_t *names, *checksum; /* in `file` */
    struct schedule *schedules;
    struct run *runs;
    uint32_t cell_size, schedule_count, run_count, name_count;
    uint32_t most_cells; /* of any one schedule */
    const struct schedule *fallback;
};

/* Takes over `file`, which came from malloc. Returns why it is refused, or NULL. */
const char *schedule_db_init(struct schedule_db *db, uint8_t *file, size_t size);
void schedule_db_free(struct schedule_db *db);
const struct schedule *schedule_db_by_name(const struct schedule_db *db,
                                           const uint8_t hash[NAME_HASH_SIZE]);
const struct schedule *schedule_db_by_sid(const struct schedule_db *db, uint64_t sid);
