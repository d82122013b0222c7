/* A whole HTTP request, and what its name says about the video segment that follows it. */
#pragma once

#include "gpace/http.h"
#include "tunnel/wire.h"

enum {
    NO_COUNTER = -1,
};

struct request {
    uint8_t *message;
    size_t size;
    struct span target, range;
    bool is_get, is_manifest;
    uint8_t hashes[REQUEST_PREFIX_SIZE];
};

void request_init(struct request *request, const struct http *parsed, const uint8_t *message);
void request_copy(struct request *copy, const struct request *request);
void request_free(struct request *request);
/* Byte for byte, so that a response never reaches a reader with other cookies or conditions. */
bool request_equal(const struct request *a, const struct request *b);

/* A counter is one of the numbers in the path, counted from 0. The likeliest to number segments is
 * the last before the extension. A request for a byte range has none. */
int request_counter(const struct request *request);
/* The first number in which the paths differ. */
int request_counter_between(const struct request *a, const struct request *b);
/* Adds one to a counter that the path has, and keeps its leading zeros. */
void request_advance(struct request *request, int counter);
/* Whether the paths are equal apart from a counter. */
bool request_akin(const struct request *a, const struct request *b, int counter);
