/* What a request's name says about the video segment that follows it. A counter is one of the
 * numbers in the path, counted from 0. */
#pragma once

#include "reader/request.h"

enum {
    NO_COUNTER = -1,
};

/* The number that is likeliest to count segments, which is the last before the extension. A request
 * for a byte range has none. */
int request_counter(const struct request *request);
/* The first number in which the paths differ. */
int request_counter_between(const struct request *a, const struct request *b);
/* Adds one to a counter that the path has, and keeps its leading zeros. */
void request_advance(struct request *request, int counter);
/* Whether the paths are equal apart from a counter. */
bool request_akin(const struct request *a, const struct request *b, int counter);
/* Whether `b` names what comes straight after `a`: the next bytes, or the counter's next value. */
bool request_follows(const struct request *a, const struct request *b, int counter);
