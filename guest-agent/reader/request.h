/* A whole HTTP request, and what its name says about the video segment that follows it. */
#pragma once

#include "http/http.h"
#include "tunnel/wire.h"

enum {
    NO_COUNTER = -1,
};

/* No file is this large, and sums of such offsets cannot overflow. */
#define BYTE_OFFSET_MAX ((uint64_t)1 << 60)
#define TO_THE_END UINT64_MAX

/* Bytes of a file, from `first` to before `end`. All zeros stand for none. */
struct bytes {
    uint64_t first, end;
};

enum manifest {
    MANIFEST_NONE,
    MANIFEST_HLS,
    MANIFEST_DASH,
};

struct request {
    uint8_t *message;
    size_t size;
    struct span target, range;
    bool is_get;
    enum manifest manifest; /* by its name */
    uint8_t hashes[REQUEST_PREFIX_SIZE];
};

void request_init(struct request *request, const struct http *parsed, const uint8_t *message);
void request_copy(struct request *copy, const struct request *request);
void request_free(struct request *request);
/* Byte for byte, so that a response never reaches an asker with other cookies or conditions. */
bool request_equal(const struct request *a, const struct request *b);
/* Drops the `omitted` fields, a list that ends with NULL, and adds the lines in `added`. */
void request_rewrite(struct request *request, const char *const *omitted, const char *added);

/* Reads "FIRST-LAST". */
struct bytes bytes_of_text(const char *text, size_t size);
/* What it asks for. That ends at TO_THE_END if it has no Range, or one like "bytes=0-". */
struct bytes request_bytes(const struct request *request);
void request_set_bytes(struct request *request, struct bytes bytes);

/* A counter is one of the numbers in the path, counted from 0. The likeliest to number segments is
 * the last before the extension. A request for a byte range has none. */
int request_counter(const struct request *request);
/* The first number in which the paths differ. */
int request_counter_between(const struct request *a, const struct request *b);
/* Adds one to a counter that the path has, and keeps its leading zeros. */
void request_advance(struct request *request, int counter);
/* Whether the paths are equal apart from a counter. */
bool request_akin(const struct request *a, const struct request *b, int counter);
/* Whether `b` names what comes straight after `a`: the next bytes, or the counter's next value. */
bool request_follows(const struct request *a, const struct request *b, int counter);
