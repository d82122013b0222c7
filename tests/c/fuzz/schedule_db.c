/* Any file is refused, or is safe to look things up in and to walk. */
#include "tunnel/schedule_db.h"
#include "check.h"

#include <openssl/sha.h>

static void walk(const struct schedule_db *db, const struct schedule *schedule)
{
    struct cursor cursor;
    nanos last = 0;

    CHECK(schedule_db_by_sid(db, schedule->sid) == schedule);
    CHECK(!schedule->next_sid || schedule_db_by_sid(db, schedule->next_sid));
    cursor_init(&cursor, schedule, 0);
    for (uint32_t i = 0; i < MIN(schedule->cells, 300); i++, cursor_advance(&cursor)) {
        CHECK(cursor_due(&cursor) >= last && cursor_due(&cursor) <= 3600 * SECOND);
        last = cursor_due(&cursor);
    }
    CHECK((cursor_due(&cursor) == NEVER) == (schedule->cells <= 300));
    cursor_free(&cursor);
}

static void check_text(const struct schedule_db *db, struct slice text, size_t limit)
{
    CHECK(text.size <= limit && text.data >= db->names && text.data + text.size <= db->checksum);
}

static void check_recipe(const struct schedule_db *db, uint32_t recipe)
{
    if (recipe != NO_RECIPE)
        check_text(db, bundling_recipe(&db->bundling, recipe), RECIPE_MAX);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t *file = memcpy(must(malloc(size + CHECKSUM_SIZE)), data, size);
    struct schedule_db db;

    /* The fuzzer cannot guess a checksum, and a hostile writer would compute one. */
    SHA256(data, size, file + size);
    if (schedule_db_init(&db, file, size + CHECKSUM_SIZE))
        return 0;
    for (uint32_t i = 0; i < db.schedule_count; i++)
        walk(&db, &db.schedules[i]);
    for (uint32_t i = 0; i < db.name_count; i++) {
        struct listing listing = schedule_db_by_name(&db, db.names + 16 * i);

        CHECK(listing.schedule->cells > 0);
        check_recipe(&db, listing.recipe);
    }
    check_recipe(&db, schedule_db_by_name(&db, (uint8_t[NAME_HASH_SIZE]){0}).recipe);
    if (bundling_exists(&db.bundling)) {
        check_text(&db, bundling_query_keys(&db.bundling), query_keys_room(db.cell_size));
        check_text(&db, bundling_site_recipe(&db.bundling), SITE_RECIPE_MAX);
    }
    schedule_db_free(&db);
    return 0;
}
