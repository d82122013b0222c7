/* A client's end of a gateway's WebSocket, as bytes in and bytes out. It does no I/O. */
#pragma once

#include "http/origin.h"
#include "io/text.h"
#include "tunnel/batch.h"

enum {
    WEBSOCKET_ACCEPT_SIZE = 29,
};

struct websocket {
    struct buffer in, out; /* the owner fills the first, and empties the second */
    bool is_open;          /* the upgrade has been accepted */

    char accept[WEBSOCKET_ACCEPT_SIZE];
    struct http answer;
    struct wslay_event_context *frames;
    struct buffer parcel, arrived;
    bool is_garbled;
};

/* It must not move afterwards. The request for the upgrade is left in `out`. */
void websocket_init(struct websocket *websocket, const struct origin *gateway);
void websocket_free(struct websocket *websocket);

/* Reads `in`. False if the socket has ended, though datagrams that came before may still wait. */
bool websocket_read(struct websocket *websocket, struct error *error);
/* For an open one. Each batch starts a new message. */
void websocket_send(struct websocket *websocket, const struct batch *batch);

/* Points `datagram` at the oldest one, if any has arrived. It stays until it is dropped. */
bool websocket_peek(struct websocket *websocket, struct datagram *datagram);
void websocket_drop(struct websocket *websocket);
