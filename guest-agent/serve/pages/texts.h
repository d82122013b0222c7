/* Texts in the order in which they were added, each once. */
#pragma once

#include "tunnel/base.h"

struct texts {
    const char **items;
    size_t count;
    void *tree;
};

/* Returns the copy that it keeps. */
const char *texts_add(struct texts *texts, const char *text);
bool texts_have(const struct texts *texts, const char *text);
bool texts_equal(const struct texts *a, const struct texts *b);
void texts_free(struct texts *texts);

/* Makes room for one more item in an array that only this function has allocated. */
static inline void *with_room(void *array, size_t count, size_t item_size)
{
    return count & (count - 1) ? array : must(reallocarray(array, MAX(2 * count, 1), item_size));
}
