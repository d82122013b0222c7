#include "tunnel/line.h"

struct lane {
    struct entry entry;
    TAILQ_ENTRY(lane) link;
    TAILQ_HEAD(, place) places;
};

void line_init(struct line *line)
{
    *line = (struct line){0};
    TAILQ_INIT(&line->lanes);
}

void line_free(struct line *line)
{
    table_free(&line->by_key);
}

static struct lane *open_lane(struct line *line, uint64_t key)
{
    struct lane *lane = NEW(struct lane);

    lane->entry.key = key;
    TAILQ_INIT(&lane->places);
    table_add(&line->by_key, &lane->entry);
    TAILQ_INSERT_TAIL(&line->lanes, lane, link);
    return lane;
}

void line_join(struct line *line, struct place *place, uint64_t key)
{
    struct entry *entry = table_find(&line->by_key, key);

    place->lane = entry ? CONTAINER_OF(entry, struct lane, entry) : open_lane(line, key);
    TAILQ_INSERT_TAIL(&place->lane->places, place, link);
}

void line_leave(struct line *line, struct place *place)
{
    struct lane *lane = place->lane;

    TAILQ_REMOVE(&lane->places, place, link);
    if (!TAILQ_EMPTY(&lane->places))
        return;
    TAILQ_REMOVE(&line->lanes, lane, link);
    table_remove(&line->by_key, &lane->entry);
    free(lane);
}

struct place *line_first(const struct line *line)
{
    const struct lane *lane = TAILQ_FIRST(&line->lanes);

    return lane ? TAILQ_FIRST(&lane->places) : NULL;
}

void line_serve(struct line *line)
{
    struct lane *lane = TAILQ_FIRST(&line->lanes);

    TAILQ_REMOVE(&line->lanes, lane, link);
    TAILQ_INSERT_TAIL(&line->lanes, lane, link);
    line_leave(line, TAILQ_FIRST(&lane->places));
}
