/* Constant mode: cells at a fixed rate both ways, carrying a stream of length-prefixed frames.
 * Each cell also says how much its sender has read, so a full receiver is sent dummies. */
#pragma once

#include "tunnel/handshake.h"
#include "tunnel/inbound.h"
#include "tunnel/outbound.h"

enum {
    FRAME_PREFIX_SIZE = 2,
    FRAME_MAX = 16384,
};

/* The bytes of each direction's buffer. */
size_t stream_capacity(const struct welcome *terms, uint32_t cell_size);
void stream_init(struct inbound *in, struct outbound *out, const struct welcome *terms,
                 uint32_t cell_size, nanos anchor);
enum intake stream_accept(struct inbound *in, struct outbound *out, const struct cell *cell,
                          size_t room);

/* False if the frame does not fit yet. */
bool stream_put(struct outbound *out, const uint8_t *frame, size_t size);
/* False until a whole frame has arrived. */
bool stream_take(struct inbound *in, uint8_t frame[FRAME_MAX], size_t *size);
