/* A set of numbers that arrive mostly in order, kept as rising, disjoint ranges. */
#pragma once

#include "tunnel/base.h"

struct range {
    uint64_t first, end;
    uint64_t mark; /* what came with number `end - 1` */
};

struct ranges {
    struct range *items;
    size_t count, allocated;
    uint64_t floor; /* numbers below it are forgotten, and count as present */
};

void ranges_free(struct ranges *ranges);
bool ranges_has(const struct ranges *ranges, uint64_t number);
/* `number` must be absent. */
void ranges_add(struct ranges *ranges, uint64_t number, uint64_t mark);
/* Forgets the oldest ranges, and the gaps below them, until at most `keep` are left. */
void ranges_trim(struct ranges *ranges, size_t keep);
/* The range that starts at 0, which is empty until 0 has been added. */
struct range ranges_prefix(const struct ranges *ranges);
