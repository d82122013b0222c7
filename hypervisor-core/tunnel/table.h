/* An intrusive hash table keyed by 64-bit numbers. Keys are chosen by this side, never by a peer
 * that could aim them at one bucket. */
#pragma once

#include "tunnel/base.h"

struct entry {
    uint64_t key;
    struct entry *next;
};

struct table {
    struct entry **buckets;
    size_t count, size;
};

void table_free(struct table *table);
struct entry *table_find(const struct table *table, uint64_t key);
void table_add(struct table *table, struct entry *entry);
void table_remove(struct table *table, struct entry *entry);
