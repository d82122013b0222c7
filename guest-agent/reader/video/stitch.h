/* Some players, such as ffmpeg, ignore a file's index and ask for all the rest of it, as
 * "bytes=0-". No schedule holds that. A stitch fetches the pieces that the corpus lists, one after
 * another, and joins them into the one response that the player expects. */
#pragma once

#include "reader/fetch.h"

/* Gives `fetch` the request for the next piece of `fetch->rest`. A stitch that is mistaken is
 * freed, and the request is then the asker's own. */
void stitch_ask(struct fetch *fetch);
/* Turns the piece that `fetch` brought for `fetch->rest` into what the asker is sent next, and
 * frees the stitch if that is all. False if there is nothing to send until the next piece. */
bool stitch_take(struct fetch *fetch);
