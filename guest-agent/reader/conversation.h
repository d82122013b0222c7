/* HTTP/1 with one local program, as bytes in and bytes out. A home may give each TCP connection a
 * conversation, or each request its own. Opens, closes and aborts never cross the tunnel: a call
 * that has begun always runs to its end. reader.h describes the whole. */
#pragma once

#include "tunnel/base.h"

struct reader;
struct fetch;

/* What a conversation needs next. Any call below may change it. */
enum phase {
    PHASE_READING, /* more of a request, through conversation_receive */
    PHASE_WAITING, /* nothing, until reader_take_answered gives its owner */
    PHASE_WRITING, /* conversation_output passed on, and conversation_sent told of that */
    PHASE_ENDED,   /* to be freed. A response with no stated length ends here */
};

/* The first handshake must be over, because it brings the limit on a request's size. `owner` is
 * the home's own, and is not NULL. */
struct conversation *conversation_new(struct reader *reader, void *owner);
/* Not while it is waiting, unless the reader has been freed. */
void conversation_free(struct conversation *conversation);
enum phase conversation_phase(const struct conversation *conversation);

/* Takes the program's next bytes, cut anywhere. A request that cannot be served is answered with
 * an error, and draws no exchange. */
void conversation_receive(struct conversation *conversation, const uint8_t *data, size_t size,
                          nanos now);
/* The program has stopped waiting. The wire does not change, and the answer still comes. */
void conversation_abandon(struct conversation *conversation);

/* The bytes to pass on, of which there may be none. They last until conversation_sent. */
const uint8_t *conversation_output(const struct conversation *conversation, size_t *size);
/* `size` of them have been passed on. After the last, the phase moves on. */
void conversation_sent(struct conversation *conversation, size_t size, nanos now);

/* For reader.c alone. Takes over the fetch that was waited for, and returns the owner. */
void *conversation_answer(struct conversation *conversation, struct fetch *fetch);
