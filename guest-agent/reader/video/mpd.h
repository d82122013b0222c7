/* Cuts a DASH manifest down to what leaves a player no choice of bit rate. Expat parses it. */
#pragma once

#include "reader/video/layout.h"

/* Appends to `cut` all of `text` but the other renditions and the previews, and adds the indexed
 * files that remain to `layouts`. `target` is the manifest's own. Text that is no MPD is copied.
 * False if it is an MPD that cannot be cut. */
bool mpd_cut(struct buffer *cut, const char *text, size_t size, unsigned step, const char *target,
             struct layouts *layouts);
