/* A waiting line that is fair between client keys. Each key has a lane, in which its first comes
 * first, and the lanes are served in rotation. */
#pragma once

#include "tunnel/table.h"

struct place {
    TAILQ_ENTRY(place) link;
    struct lane *lane;
};

struct line {
    struct table by_key;
    TAILQ_HEAD(, lane) lanes; /* none is empty */
};

void line_init(struct line *line);
/* It must be empty. */
void line_free(struct line *line);
void line_join(struct line *line, struct place *place, uint64_t key);
void line_leave(struct line *line, struct place *place);
/* NULL if nobody waits. */
struct place *line_first(const struct line *line);
/* The first leaves, and its lane goes to the back. */
void line_serve(struct line *line);
