#include "tunnel/table.h"

static struct entry **bucket(const struct table *table, uint64_t key)
{
    return &table->buckets[(key * 0x9e3779b97f4a7c15U >> 32) & (table->size - 1)];
}

static void link_entry(struct table *table, struct entry *entry)
{
    struct entry **head = bucket(table, entry->key);

    entry->next = *head;
    *head = entry;
}

static void grow(struct table *table)
{
    struct table old = *table;

    table->size = MAX(64, 2 * old.size);
    table->buckets = must(calloc(table->size, sizeof(struct entry *)));
    for (size_t i = 0; i < old.size; i++) {
        for (struct entry *entry = old.buckets[i], *next; entry; entry = next) {
            next = entry->next;
            link_entry(table, entry);
        }
    }
    free(old.buckets);
}

void table_free(struct table *table)
{
    free(table->buckets);
    *table = (struct table){0};
}

struct entry *table_find(const struct table *table, uint64_t key)
{
    struct entry *entry = table->size ? *bucket(table, key) : NULL;

    while (entry && entry->key != key)
        entry = entry->next;
    return entry;
}

void table_add(struct table *table, struct entry *entry)
{
    if (table->count++ == table->size)
        grow(table);
    link_entry(table, entry);
}

void table_remove(struct table *table, struct entry *entry)
{
    struct entry **link = bucket(table, entry->key);

    while (*link != entry)
        link = &(*link)->next;
    *link = entry->next;
    table->count--;
}
