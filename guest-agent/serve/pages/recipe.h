/* What HyPace hands over with a request for a page: the site's recipe and the page's. */
#pragma once

#include "serve/pages/texts.h"
#include "tunnel/buffer.h"

struct recipe {
    size_t room;          /* for the response */
    uint64_t release;     /* the request's, which recipe_read leaves 0 */
    char *public_origins; /* the service's, with commas between them */
    struct buffer keys;   /* of queries, likewise */
    struct texts shell, shell_names, allowed, loads;
    bool scans;
};

/* Skips the lines that it does not know or cannot use. */
void recipe_read(struct recipe *recipe, const char *text, const char *public_origins, size_t room);
void recipe_free(struct recipe *recipe);
/* Whether a reader would find this target in the shell, exactly or by its name. */
bool recipe_in_shell(struct recipe *recipe, const char *target);
