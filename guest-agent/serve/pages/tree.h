/* Parses HTML with Gumbo, within limits on time and memory, because a site's users may have written
 * the page. */
#pragma once

#include "tunnel/base.h"

#include <gumbo.h>

struct tree {
    const GumboNode *root;
    uint8_t *memory;
    size_t size;
};

/* Fails past a limit, and then there is nothing to free. The tree points into `text`. */
bool tree_parse(struct tree *tree, const char *text, size_t size);
void tree_free(struct tree *tree);
/* The element after this one in the document's order, or NULL. */
const GumboNode *tree_next(const GumboNode *element, bool enters_templates);
/* The value of an attribute, which is empty if the element has none. */
const char *tree_value(const GumboNode *element, const char *name);

/* The build makes Gumbo call this where it would stop the program for a failed assertion. */
_Noreturn void tree_abandon(void);
