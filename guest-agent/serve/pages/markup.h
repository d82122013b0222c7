/* What the guest does with HTML: it finds what a page loads, and keeps its URLs in the tunnel. */
#pragma once

#include "serve/site.h"

struct markup {
    const struct site *site;
    const char *allowed; /* the foreign origins that the page may load from, with spaces between */
    const char *text;    /* has a zero after its end */
    size_t size;
};

/* False if editing would change nothing. It is far quicker than parsing. */
bool markup_may_change(const struct markup *markup);
/* Appends the page with the site's own URLs made local, and without what would make a browser
 * connect to another site unasked. With `target`, the page's own, it also lists the references, as
 * scan.h does. Fails, and appends nothing, if the page is past the parser's limits. */
bool markup_edit(struct buffer *to, const struct markup *markup, const char *target,
                 struct buffer *references);
