/* A validated schedule database: one service's schedule set. See docs/reference/hypace.md. */
#pragma once

#include "tunnel/bundling.h"
#include "tunnel/schedule.h"

enum {
    SCHEDULE_DB_VERSION = 2, /* the newest; each older one is read too */
    CHECKSUM_SIZE = 32,
};

#define SCHEDULE_DB_SIZE_MAX (1024 * MIB)

/* Keeps a database's file in memory after a swap, for the exchanges that have recipes in it. */
struct lease {
    uint8_t *file;
    size_t holders;
};

struct schedule_db {
    uint8_t *file;
    struct lease *lease;
    const uint8_t *names, *checksum; /* in `file` */
    struct schedule *schedules;
    struct run *runs;
    uint32_t cell_size, schedule_count, run_count, name_count;
    uint32_t most_cells;  /* of any one schedule */
    uint32_t concurrency; /* 0 is no limit */
    const struct schedule *fallback;
    const struct schedule *entry; /* made on loading, to fit every page and any unknown name */
    uint8_t entry_hash[NAME_HASH_SIZE];
    struct bundling bundling;
};

/* What a database says of one name. */
struct listing {
    const struct schedule *schedule; /* NULL if the name is unknown */
    uint32_t recipe;
};

/* Takes over `file`, which came from malloc. Returns why it is refused, or NULL. */
const char *schedule_db_init(struct schedule_db *db, uint8_t *file, size_t size);
void schedule_db_free(struct schedule_db *db);
struct listing schedule_db_by_name(const struct schedule_db *db,
                                   const uint8_t hash[NAME_HASH_SIZE]);
const struct schedule *schedule_db_by_sid(const struct schedule_db *db, uint64_t sid);

/* One thread at a time may hold and drop a lease. Dropping accepts NULL. */
struct lease *lease_hold(struct lease *lease);
void lease_drop(struct lease *lease);
