/* Writes a schedule database in which schedule i has sid i + 1, and the name hash {i + 1, 0, ...}.
 * The first schedule is the default. */
#pragma once

#include "tunnel/schedule_db.h"

#include <openssl/sha.h>

static inline uint8_t *database_write(const struct schedule *schedules, uint32_t count,
                                      uint32_t cell_size, size_t *size)
{
    uint32_t runs = 0;

    for (uint32_t i = 0; i < count; i++)
        runs += schedules[i].run_count;
    *size = 32 + (24 + 16) * count + 16 * runs + CHECKSUM_SIZE;
    uint8_t *file = must(calloc(1, *size)), *run_at = file + 32 + 24 * count;
    const uint32_t header[] = {1, cell_size, count, runs, count, 0};

    store_le(file, 8, load_le((const uint8_t *)"EVWSCHED", 8));
    for (size_t i = 0; i < COUNT_OF(header); i++)
        store_le(file + 8 + 4 * i, 4, header[i]);
    for (uint32_t i = 0, first = 0; i < count; first += schedules[i++].run_count) {
        uint8_t *record = file + 32 + 24 * i, *name = file + 32 + 24 * count + 16 * (runs + i);

        store_le(record, 8, i + 1);
        store_le(record + 8, 4, first);
        store_le(record + 12, 4, schedules[i].run_count);
        store_le(record + 16, 4, UINT32_MAX);
        name[0] = (uint8_t)(i + 1);
        store_le(name + NAME_HASH_SIZE, 4, i);
        for (uint32_t j = 0; j < schedules[i].run_count; j++, run_at += 16) {
            store_le(run_at, 8, (uint64_t)(schedules[i].runs[j].offset / MICROSECOND));
            store_le(run_at + 8, 4, schedules[i].runs[j].count);
            store_le(run_at + 12, 4, schedules[i].runs[j].spacing_ns);
        }
    }
    SHA256(file, *size - CHECKSUM_SIZE, file + *size - CHECKSUM_SIZE);
    return file;
}
