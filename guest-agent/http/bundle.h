/* A bundle: several HTTP responses, each packed by itself, that travel as one response.
 * docs/reference/bundles.md gives the format. */
#pragma once

#include "tunnel/buffer.h"

enum {
    BUNDLE_HEADER_SIZE = 28,
    /* Of each kind of entry: parts, allowed origins and dropped targets. */
    BUNDLE_ENTRIES_MAX = 16384,
};

/* Limits on unpacked bytes, so that a small bundle cannot take a reader's memory. */
#define BUNDLE_INDEX_MAX (8 * MIB)
#define BUNDLE_BODY_MAX (64 * MIB)
#define BUNDLE_BODIES_MAX (256 * MIB)

/* The head followed by the unpacked body is one HTTP response, framing included. */
struct bundle_part {
    const char *target; /* a path with its query, as a browser would send it */
    const char *head;   /* ends with the empty line */
    const uint8_t *packed;
    size_t packed_size; /* equal to `size` if the body is stored as it is */
    size_t size;
};

struct bundle {
    uint16_t status; /* of the last part of the chain, or 200 for the shell */
    uint64_t shell_digest;
    /* The first `chain_count` parts answer the request itself, in order: each redirect, and then
     * the page. A target may come twice in the chain. The shell has no chain. */
    struct bundle_part *parts;
    size_t part_count, chain_count;
    const char **origins; /* foreign ones that pages may load from */
    size_t origin_count;
    const char **dropped; /* targets that there was no room for */
    size_t dropped_count;
    char *index; /* holds the texts of a bundle that was read */
};

/* Whether a response starts as a bundle does. A plain one starts with "HTTP/". */
bool bundle_begins(const uint8_t *data, size_t size);
/* Fails unless the bytes are exactly one bundle within the limits. The parts point into `data`.
 * Heads and targets are not checked. After a failure there is nothing to free. */
bool bundle_read(struct bundle *bundle, const uint8_t *data, size_t size);
/* Appends the body. Fails, and appends nothing, unless it unpacks to exactly its stated size. */
bool bundle_unpack(struct buffer *to, const struct bundle_part *part);
/* Frees what bundle_read allocated. */
void bundle_free(struct bundle *bundle);

/* Appends the body packed, or as it is if packing does not make it smaller. */
void bundle_pack(struct buffer *to, const uint8_t *body, size_t size);
/* Appends the header and the packed index. Fails, and appends nothing, past a limit. */
bool bundle_write_index(struct buffer *to, const struct bundle *bundle);
/* The same, followed by the bodies. */
bool bundle_write(struct buffer *to, const struct bundle *bundle);
