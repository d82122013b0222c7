/* A message on its way out: a buffer that fills in secret, and a schedule that empties it in
 * public. In constant mode the message is a stream, and the buffer is circular. */
#pragma once

#include "tunnel/meter.h"
#include "tunnel/schedule.h"
#include "tunnel/wire.h"

enum {
    EXTENSIONS_MAX = 64,
};

struct outbound {
    /* Public. */
    TAILQ_ENTRY(outbound) link;
    uint32_t exchange;
    struct cursor cursor;
    uint32_t schedule_cells;
    uint32_t total, numbered, acknowledged; /* cells */
    uint32_t extensions_left;

    /* Secret: nothing below may decide whether or when a datagram leaves. */
    uint8_t *data;
    size_t capacity;
    uint64_t written, sent, padded;
    bool ended; /* the writer has finished, or failed */
    enum verdict verdict;
    bool writer_absent;       /* an overrun is then not a matter of speed */
    const uint64_t *consumed; /* in a stream: what this end has read of the opposite one */
    uint64_t peer_consumed;
};

/* What a slot took from a message. Enough to send the same cell again. */
struct piece {
    struct outbound *message;
    uint64_t offset;
    uint32_t number;
    uint16_t length;
};

/* The capacity must be at least the room in one cell. */
void outbound_init(struct outbound *message, uint32_t exchange, size_t capacity);
void outbound_free(struct outbound *message);
void outbound_schedule(struct outbound *message, const struct schedule *schedule, nanos anchor);
void outbound_grow(struct outbound *message, size_t capacity);

size_t outbound_room(const struct outbound *message);
/* `size` must fit the room. Appending gives the place to fill in, and is not for streams. */
void outbound_write(struct outbound *message, const void *data, size_t size);
uint8_t *outbound_append(struct outbound *message, size_t size);
/* The first end counts. */
void outbound_end(struct outbound *message, enum verdict verdict);
/* For a message that has ended: writes up to `budget` zeros after it, and returns how many. The
 * slots of dummies then read memory that is as warm as that of real cells. */
size_t outbound_pad(struct outbound *message, size_t room, size_t budget);
/* In a stream: a cell from the peer says how much of this message it has read. */
void outbound_credit(struct outbound *message, uint32_t consumed);

/* Spends the slot that is due, on payload if there is any. */
struct piece outbound_take(struct outbound *message, size_t room, nanos now, struct meter *meter);
/* Fills in a cell's body, with zeros after the payload. It does the same work for any length. */
void piece_write(const struct piece *piece, uint8_t *datagram, size_t size);
