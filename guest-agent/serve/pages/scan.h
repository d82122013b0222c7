/* What a page's HTML makes a browser load. */
#pragma once

#include "serve/pages/tree.h"
#include "serve/site.h"

/* A list of references holds, for each, one of these bytes, a target, and a zero. */
enum reference {
    REFERENCE_RESOURCE = 'r',
    REFERENCE_FRAME = 'f', /* which may load more */
};

/* Lists those on this site. `base` is as url_resolve takes it. */
void scan_references(struct buffer *references, const struct tree *tree, const struct site *site,
                     const char *base);
