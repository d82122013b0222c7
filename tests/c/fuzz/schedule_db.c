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
    for (uint32_t i = 0; i < db.name_count; i++)
        CHECK(schedule_db_by_name(&db, db.names + 16 * i).schedule->cells > 0);
    schedule_db_free(&db);
    return 0;
}
