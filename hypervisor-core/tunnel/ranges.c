#include "tunnel/ranges.h"

void ranges_free(struct ranges *ranges)
{
    free(ranges->items);
    *ranges = (struct ranges){0};
}

/* How many ranges start at or below `number`. */
static size_t position(const struct ranges *ranges, uint64_t number)
{
    size_t low = 0, high = ranges->count;

    while (low < high) {
        size_t middle = (low + high) / 2;

        if (ranges->items[middle].first <= number)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void remove_at(struct ranges *ranges, size_t at)
{
    ranges->count--;
    memmove(&ranges->items[at], &ranges->items[at + 1],
            (ranges->count - at) * sizeof(struct range));
}

static void insert_at(struct ranges *ranges, size_t at, struct range range)
{
    if (ranges->count == ranges->allocated) {
        ranges->allocated = MAX(2, 2 * ranges->allocated);
        ranges->items = must(realloc(ranges->items, ranges->allocated * sizeof(struct range)));
    }
    memmove(&ranges->items[at + 1], &ranges->items[at],
            (ranges->count - at) * sizeof(struct range));
    ranges->items[at] = range;
    ranges->count++;
}

bool ranges_has(const struct ranges *ranges, uint64_t number)
{
    size_t at = position(ranges, number);

    return number < ranges->floor || (at > 0 && number < ranges->items[at - 1].end);
}

void ranges_add(struct ranges *ranges, uint64_t number, uint64_t mark)
{
    size_t at = position(ranges, number);
    bool joins_below = at > 0 && ranges->items[at - 1].end == number;
    bool joins_above = at < ranges->count && ranges->items[at].first == number + 1;

    if (joins_below && joins_above) {
        ranges->items[at].first = ranges->items[at - 1].first;
        remove_at(ranges, at - 1);
    } else if (joins_below) {
        ranges->items[at - 1].end++;
        ranges->items[at - 1].mark = mark;
    } else if (joins_above) {
        ranges->items[at].first = number;
    } else {
        insert_at(ranges, at, (struct range){number, number + 1, mark});
    }
}

void ranges_trim(struct ranges *ranges, size_t keep)
{
    while (ranges->count > keep) {
        ranges->floor = ranges->items[0].end;
        remove_at(ranges, 0);
    }
}

struct range ranges_prefix(const struct ranges *ranges)
{
    return ranges->count && ranges->items[0].first == 0 ? ranges->items[0] : (struct range){0};
}
