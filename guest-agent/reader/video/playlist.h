/* Cuts an HLS master playlist down to what leaves a player no choice of bit rate. It drops whole
 * lines, and reads only the attributes that decide which. docs/reference/video.md says why no
 * library does this. */
#pragma once

#include "tunnel/buffer.h"

/* Appends to `cut` all of `text` but the other variants, the groups that only they use, and the
 * previews. Text with no variant is copied. False if a variant is not understood. */
bool playlist_cut(struct buffer *cut, const char *text, size_t size, unsigned step);
