/* An adaptive player picks its rendition by the real sizes of segments, and the wire would show its
 * choice. So it gets a manifest that offers one rendition of each track. */
#pragma once

#include "reader/fetch.h"
#include "reader/video/layout.h"

#define MANIFEST_BYTES_MAX (16 * MIB)

/* Makes a request ask for the whole manifest, uncompressed, whatever the player has cached. */
void manifest_prepare(struct request *request);
/* Replaces the response with one that offers the rendition `step` below the best, or with a 502 if
 * it cannot be cut. A response that offers no choice stays as it is. */
void manifest_cut(struct fetch *fetch, unsigned step, struct layouts *layouts);
