#include "tunnel/schedule_db.h"

#include "tunnel/crypto.h"

enum {
    FILE_HEADER_SIZE = 32,
    SCHEDULE_SIZE = 24,
    RUN_SIZE = 16,
    NAME_SIZE = NAME_HASH_SIZE + 4,
    CONCURRENCY_SIZE = 4,
    RUNS_MAX = 4096,
};

#define LENGTH_MAX_US ((uint64_t)3600 * 1000 * 1000)
#define NO_SCHEDULE UINT32_MAX

static const char *check_envelope(struct schedule_db *db, size_t size)
{
    uint8_t checksum[CHECKSUM_SIZE];

    if (size < FILE_HEADER_SIZE + CHECKSUM_SIZE || memcmp(db->file, "EVWSCHED", 8) != 0 ||
        !load32(db->file + 8))
        return "it is not a schedule database";
    if (load32(db->file + 8) > SCHEDULE_DB_VERSION)
        return "its version is newer than this HyPace, which must be upgraded";
    db->checksum = db->file + size - CHECKSUM_SIZE;
    sha256(checksum, db->file, size - CHECKSUM_SIZE, "", 0);
    if (memcmp(checksum, db->checksum, CHECKSUM_SIZE) != 0)
        return "it is corrupt: its checksum does not match";
    return NULL;
}

/* After the names, version 2 has the concurrency and then the site. Version 1 has nothing. */
static const char *read_header(struct schedule_db *db)
{
    uint64_t size = (uint64_t)(db->checksum - db->file);
    bool is_first = load32(db->file + 8) == 1;

    db->cell_size = load32(db->file + 12);
    db->schedule_count = load32(db->file + 16);
    db->run_count = load32(db->file + 20);
    db->name_count = load32(db->file + 24);
    uint64_t names_at = FILE_HEADER_SIZE + (uint64_t)db->schedule_count * SCHEDULE_SIZE +
                        (uint64_t)db->run_count * RUN_SIZE;
    uint64_t names_end = names_at + (uint64_t)db->name_count * NAME_SIZE;
    uint64_t site_at = names_end + CONCURRENCY_SIZE;

    if (is_first ? size != names_end : size < site_at)
        return "its length does not match its header";
    if (db->cell_size < CELL_SIZE_MIN || db->cell_size > CELL_SIZE_MAX)
        return "its cell size is out of range";
    if (load32(db->file + 28) >= db->schedule_count)
        return "it has no default schedule";
    db->names = db->file + names_at;
    if (is_first)
        return NULL;
    db->concurrency = load32(db->file + names_end);
    return bundling_read(&db->bundling,
                         (struct slice){db->file + site_at, (size_t)(size - site_at)},
                         db->name_count, db->cell_size);
}

static const char *read_runs(struct schedule_db *db, struct schedule *schedule, uint32_t first)
{
    const uint8_t *record = db->names - (size_t)(db->run_count - first) * RUN_SIZE;
    uint64_t cells = 0;
    nanos last_slot = 0;

    for (uint32_t i = 0; i < schedule->run_count; i++, record += RUN_SIZE) {
        uint64_t offset_us = load_le(record, 8);
        struct run run = {.count = load32(record + 8), .spacing_ns = load32(record + 12)};

        cells += run.count;
        if (run.count == 0 || cells * (db->cell_size - CELL_OVERHEAD) > CAPACITY_MAX)
            return "a schedule has an empty run, or more than 1.25 GiB of capacity";
        run.offset = (nanos)MIN(offset_us, LENGTH_MAX_US + 1) * MICROSECOND;
        if (run.offset < last_slot)
            return "a schedule's runs overlap";
        last_slot = run.offset + (nanos)(run.count - 1) * run.spacing_ns;
        if (last_slot > (nanos)LENGTH_MAX_US * MICROSECOND)
            return "a schedule lasts more than an hour";
        db->runs[first + i] = run;
    }
    schedule->runs = &db->runs[first];
    schedule->cells = (uint32_t)cells;
    db->most_cells = MAX(db->most_cells, schedule->cells);
    return NULL;
}

static const char *read_schedules(struct schedule_db *db)
{
    const uint8_t *records = db->file + FILE_HEADER_SIZE, *record = records;
    uint32_t first_run = 0;

    db->schedules = must(calloc((size_t)db->schedule_count + 1, sizeof(struct schedule)));
    db->runs = must(calloc((size_t)db->run_count + 1, sizeof(struct run)));
    db->fallback = &db->schedules[load32(db->file + 28)];
    for (uint32_t i = 0; i < db->schedule_count; i++, record += SCHEDULE_SIZE) {
        struct schedule *schedule = &db->schedules[i];
        uint32_t next = load32(record + 16);

        schedule->sid = load_le(record, 8);
        schedule->run_count = load32(record + 12);
        if (schedule->sid <= (i ? schedule[-1].sid : 0))
            return "its sids do not rise";
        if (load32(record + 8) != first_run || schedule->run_count == 0 ||
            schedule->run_count > MIN(RUNS_MAX, db->run_count - first_run))
            return "a schedule's runs are out of place";
        if (next != NO_SCHEDULE && next >= db->schedule_count)
            return "a video segment is followed by a schedule that is not there";
        if (next != NO_SCHEDULE)
            schedule->next_sid = load_le(records + (size_t)next * SCHEDULE_SIZE, 8);
        schedule->period_us = load32(record + 20);
        const char *error = read_runs(db, schedule, first_run);
        if (error)
            return error;
        first_run += schedule->run_count;
    }
    return first_run == db->run_count ? NULL : "it has runs that belong to no schedule";
}

static int by_hash(const void *a, const void *b)
{
    return memcmp(a, b, NAME_HASH_SIZE);
}

static const char *check_names(const struct schedule_db *db)
{
    const uint8_t *end = db->names + (size_t)db->name_count * NAME_SIZE;

    for (const uint8_t *name = db->names; name < end; name += NAME_SIZE) {
        if (name > db->names && by_hash(name - NAME_SIZE, name) >= 0)
            return "its name hashes do not rise";
        if (load32(name + NAME_HASH_SIZE) >= db->schedule_count)
            return "a name points to a schedule that is not there";
    }
    return NULL;
}

/* A reserved name is a zero byte and then a word. */
static void hash_reserved(uint8_t hash[NAME_HASH_SIZE], const char *word)
{
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, "", 1, word, strlen(word));
    memcpy(hash, digest, NAME_HASH_SIZE);
}

/* Marks the default schedule, and those of pages. The shell has a recipe too, but is no page. */
static void mark_pages(const struct schedule_db *db, bool *marks)
{
    uint8_t shell[NAME_HASH_SIZE], form[NAME_HASH_SIZE];

    hash_reserved(shell, "shell");
    hash_reserved(form, "form");
    marks[db->fallback - db->schedules] = true;
    for (size_t i = 0; i < db->name_count; i++) {
        const uint8_t *name = db->names + i * NAME_SIZE;

        if (bundling_recipe_of_name(&db->bundling, i) != NO_RECIPE && by_hash(name, shell) != 0 &&
            by_hash(name, form) != 0)
            marks[load32(name + NAME_HASH_SIZE)] = true;
    }
}

/* It takes the spare place after the file's schedules, and the one after their runs. */
static void add_entry(struct schedule_db *db)
{
    bool *marks = must(calloc(db->schedule_count, sizeof *marks));
    struct schedule *entry = &db->schedules[db->schedule_count];
    struct run *run = &db->runs[db->run_count];

    mark_pages(db, marks);
    *run = run_covering(db->schedules, marks, db->schedule_count);
    *entry = (struct schedule){.runs = run, .run_count = 1, .cells = run->count};
    db->entry = entry;
    hash_reserved(db->entry_hash, "entry");
    free(marks);
}

const char *schedule_db_init(struct schedule_db *db, uint8_t *file, size_t size)
{
    *db = (struct schedule_db){.lease = lease_hold(NEW(struct lease))};
    db->file = db->lease->file = file;
    const char *error = check_envelope(db, size);

    if (!error)
        error = read_header(db);
    if (!error)
        error = read_schedules(db);
    if (!error)
        error = check_names(db);
    if (error)
        schedule_db_free(db);
    else
        add_entry(db);
    return error;
}

void schedule_db_free(struct schedule_db *db)
{
    lease_drop(db->lease);
    free(db->schedules);
    free(db->runs);
    *db = (struct schedule_db){0};
}

struct listing schedule_db_by_name(const struct schedule_db *db, const uint8_t hash[NAME_HASH_SIZE])
{
    const uint8_t *name = bsearch(hash, db->names, db->name_count, NAME_SIZE, by_hash);

    if (!name)
        return (struct listing){NULL, bundling_exists(&db->bundling) ? db->bundling.default_recipe
                                                                     : NO_RECIPE};
    return (struct listing){
        .schedule = &db->schedules[load32(name + NAME_HASH_SIZE)],
        .recipe = bundling_recipe_of_name(&db->bundling, (size_t)(name - db->names) / NAME_SIZE),
    };
}

static int by_sid(const void *key, const void *item)
{
    uint64_t sid = *(const uint64_t *)key, other = ((const struct schedule *)item)->sid;

    return (sid > other) - (sid < other);
}

const struct schedule *schedule_db_by_sid(const struct schedule_db *db, uint64_t sid)
{
    return bsearch(&sid, db->schedules, db->schedule_count, sizeof(struct schedule), by_sid);
}

struct lease *lease_hold(struct lease *lease)
{
    lease->holders++;
    return lease;
}

void lease_drop(struct lease *lease)
{
    if (!lease || --lease->holders)
        return;
    free(lease->file);
    free(lease);
}
