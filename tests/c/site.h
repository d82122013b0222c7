/* Turns a database from database.h into one of version 2. */
#pragma once

#include "check.h"
#include "database.h"
#include "tunnel/buffer.h"
#include "tunnel/server.h"

/* A name whose hash is {hash, 0, ...}. They rise, from above the database's own. */
struct further_name {
    uint8_t hash;
    uint32_t schedule, recipe;
};

struct site_plan {
    uint32_t concurrency;
    uint32_t view_bytes, form_bytes; /* with no view_bytes there is no site */
    const char *query_keys;
    const struct further_name *names;
    uint32_t name_count;
    struct slice site_recipe;
    const struct slice *recipes; /* the first is the default one */
    uint32_t recipe_count;
};

static inline void append32(struct buffer *to, uint64_t number)
{
    store_le(buffer_reserve(to, 4), 4, number);
    to->size += 4;
}

static inline void append_texts(struct buffer *to, const struct site_plan *plan)
{
    size_t end = strlen(plan->query_keys);

    append32(to, end);
    append32(to, end += plan->site_recipe.size);
    for (size_t i = 0; i < plan->recipe_count; i++)
        append32(to, end += plan->recipes[i].size);
    buffer_append(to, plan->query_keys, strlen(plan->query_keys));
    buffer_append(to, plan->site_recipe.data, plan->site_recipe.size);
    for (size_t i = 0; i < plan->recipe_count; i++)
        buffer_append(to, plan->recipes[i].data, plan->recipes[i].size);
}

/* The database's own names have no recipe. */
static inline void append_site(struct buffer *to, const struct site_plan *plan, uint32_t own_names)
{
    append32(to, plan->view_bytes);
    append32(to, plan->form_bytes);
    append32(to, 0);
    append32(to, plan->recipe_count);
    for (size_t i = 0; i < own_names + plan->name_count; i++)
        append32(to, i < own_names ? NO_RECIPE : plan->names[i - own_names].recipe);
    append_texts(to, plan);
}

/* Frees `first`, and returns the new file. */
static inline uint8_t *database_extend(uint8_t *first, size_t *size, const struct site_plan *plan)
{
    uint32_t own_names = load32(first + 24);
    struct buffer file = {0};

    store_le(first + 8, 4, 2);
    store_le(first + 24, 4, own_names + plan->name_count);
    buffer_append(&file, first, *size - CHECKSUM_SIZE);
    free(first);
    for (size_t i = 0; i < plan->name_count; i++) {
        buffer_append(&file, (uint8_t[NAME_HASH_SIZE]){plan->names[i].hash}, NAME_HASH_SIZE);
        append32(&file, plan->names[i].schedule);
    }
    append32(&file, plan->concurrency);
    if (plan->view_bytes)
        append_site(&file, plan, own_names);
    uint8_t *checksum = buffer_reserve(&file, CHECKSUM_SIZE);

    SHA256(file.memory, file.size, checksum);
    *size = file.size + CHECKSUM_SIZE;
    return file.memory;
}

/* Puts a database of version 2 in force. */
static inline void service_set_plan(struct service *service, const struct schedule *schedules,
                                    uint32_t count, const struct site_plan *plan, nanos now)
{
    struct schedule_db db;
    size_t size;
    uint8_t *file = database_write(schedules, count, service->settings.cell_size, &size);

    file = database_extend(file, &size, plan);
    CHECK(schedule_db_init(&db, file, size) == NULL);
    service_set_schedules(service, &db, now);
}
