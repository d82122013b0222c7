#include "serve/pages/texts.h"

#include <search.h>

static int compare(const void *a, const void *b)
{
    return strcmp(a, b);
}

const char *texts_add(struct texts *texts, const char *text)
{
    char **found = tfind(text, &texts->tree, compare);

    if (found)
        return *found;
    texts->items = with_room(texts->items, texts->count, sizeof *texts->items);
    texts->items[texts->count] = must(strdup(text));
    must(tsearch(texts->items[texts->count], &texts->tree, compare));
    return texts->items[texts->count++];
}

bool texts_have(const struct texts *texts, const char *text)
{
    return tfind(text, &texts->tree, compare);
}

bool texts_equal(const struct texts *a, const struct texts *b)
{
    bool equal = a->count == b->count;

    for (size_t i = 0; equal && i < a->count; i++)
        equal = strcmp(a->items[i], b->items[i]) == 0;
    return equal;
}

void texts_free(struct texts *texts)
{
    tdestroy(texts->tree, free);
    free(texts->items);
    *texts = (struct texts){0};
}
