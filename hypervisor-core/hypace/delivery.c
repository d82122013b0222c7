#include "hypace/delivery.h"

/* Each request carries the origins, so that no guest can have missed them or hold old ones. */
static bool put_beginning(const struct delivery *delivery, struct ring *ring)
{
    const struct settings *settings = delivery->settings;
    uint8_t beginning[BEGIN_ORIGINS_AT + ORIGINS_SIZE_MAX + BEGIN_RELEASE_SIZE];
    size_t size = strlen(settings->origins);

    store_le(beginning, BEGIN_LABEL_AT, delivery->client);
    memcpy(beginning + BEGIN_LABEL_AT, settings->label, sizeof settings->label);
    memcpy(beginning + BEGIN_ORIGINS_AT, settings->origins, size);
    size += BEGIN_ORIGINS_AT;
    if (delivery->release) {
        beginning[size] = 0;
        store_le(beginning + size + 1, sizeof delivery->release, delivery->release);
        size += BEGIN_RELEASE_SIZE;
    }
    return ring_put(ring, RECORD_BEGIN, delivery->id, beginning, size);
}

static size_t recipe_size(const struct recipe_parts *recipe)
{
    return recipe ? RECIPE_TEXT_AT + recipe->of_site.size + recipe->of_name.size : 0;
}

/* Gathers the recipe's next record, from byte `at`. Returns its size. */
static size_t gather_recipe(const struct recipe_parts *recipe, size_t at,
                            uint8_t record[RECORD_MAX])
{
    uint8_t room[RECIPE_TEXT_AT];
    const struct slice parts[] = {{room, sizeof room}, recipe->of_site, recipe->of_name};
    size_t size = 0;

    store_le(room, sizeof room, recipe->room);
    for (const struct slice *part = parts; part < parts + COUNT_OF(parts); part++) {
        size_t skipped = MIN(at, part->size), taken = MIN(part->size - skipped, RECORD_MAX - size);

        if (taken)
            memcpy(record + size, part->data + skipped, taken);
        size += taken;
        at -= skipped;
    }
    return size;
}

static bool put_recipe(const struct delivery *delivery, struct ring *ring, uint64_t stop)
{
    uint8_t record[RECORD_MAX];

    for (size_t at; (at = *delivery->handed - 1) < recipe_size(delivery->recipe);) {
        /* The room is checked first, so that a guest that reads nothing causes no copying. */
        if (ring->out.own >= stop ||
            ring_room(ring) < MIN(recipe_size(delivery->recipe) - at, RECORD_MAX))
            return false;
        size_t size = gather_recipe(delivery->recipe, at, record);

        if (!ring_put(ring, RECORD_RECIPE, delivery->id | RECIPE_ID_BIT, record, size))
            return false;
        *delivery->handed += size;
    }
    return true;
}

static bool put_request(const struct delivery *delivery, struct ring *ring, uint64_t stop)
{
    struct slice request = delivery->request;

    while (ring->out.own < stop) {
        size_t at = *delivery->handed - 1 - recipe_size(delivery->recipe);
        size_t part = MIN(request.size - at, RECORD_MAX);
        bool last = at + part == request.size;

        if (!ring_put(ring, last ? RECORD_END : RECORD_DATA, delivery->id, request.data + at, part))
            return false;
        *delivery->handed += part;
        if (last)
            return true;
    }
    return false;
}

bool delivery_continue(const struct delivery *delivery, struct ring *ring, uint64_t stop)
{
    if (!*delivery->handed && ring->out.own < stop)
        *delivery->handed = put_beginning(delivery, ring);
    return *delivery->handed && put_recipe(delivery, ring, stop) &&
           put_request(delivery, ring, stop);
}
