/* Changes to a text that leave every other byte as it was, and those that make its URLs local. */
#pragma once

#include "serve/site.h"

struct edit {
    size_t at, size;
    char *replacement;
};

struct edits {
    const struct site *site;
    const char *text; /* has a zero after its end */
    size_t size;
    struct edit *list;
    size_t count;
};

/* How URLs stand in a piece of text. */
enum url_syntax {
    URLS_NONE,
    URLS_ONE,
    URLS_SRCSET,
    URLS_REFRESH,
    URLS_CSS,
};

/* In both, `from` points into the text. */
void edits_replace(struct edits *edits, const char *from, size_t size, const char *replacement);
/* Takes the site's own origin off each URL in this piece. */
void edits_make_local(struct edits *edits, const char *from, size_t size, enum url_syntax syntax);
/* Appends the edited text, and frees the edits. Of two that overlap, the first counts. */
void edits_apply(struct buffer *to, struct edits *edits);

/* Whether a URL anywhere in the text names the site's own origin. */
bool text_names_site(const struct site *site, const char *text, size_t size);
