/* Some players, such as ffmpeg, ignore a file's index and ask for all the rest of it, as
 * "bytes=0-". No schedule holds that. A stitch fetches the pieces that the corpus lists, one after
 * another, and joins them into the one response that the player expects. */
#pragma once

#include "gpace/fetch.h"
#include "gpace/layout.h"

struct stitch {
    struct request asked;
    struct layout *layout;
    uint64_t at; /* the first byte that has not been fetched */
    bool head_sent;
    bool is_document; /* the corpus lists the file whole, so one schedule holds all the rest */
    struct buffer unsent;
};

/* Takes over `request`, which is open-ended. */
struct stitch *stitch_new(const struct request *request, struct layout *layout);
void stitch_free(struct stitch *stitch);

/* The request for the next piece. */
void stitch_request(const struct stitch *stitch, struct request *request);
/* Turns the piece that `fetch` brought for `fetch->rest` into what the reader is sent next, and
 * frees the stitch if that is all. False if there is nothing to send until the next piece. */
bool stitch_take(struct fetch *fetch);
