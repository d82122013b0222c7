/* A gateway's part in opening a WebSocket. */
#pragma once

#include "check.h"
#include "connect/websocket.h"

static inline void start_websocket(struct websocket *websocket)
{
    websocket_init(websocket, &(struct origin){.secure = true, .host = "a.example", .port = 8443});
}

static inline void open_websocket(struct websocket *websocket)
{
    start_websocket(websocket);
    buffer_consume(&websocket->out, websocket->out.size);
    buffer_print(&websocket->in,
                 "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\n"
                 "Upgrade: websocket\r\nSec-WebSocket-Accept: %s\r\n\r\n",
                 websocket->accept);
    CHECK(websocket_read(websocket, &(struct error){0}) && websocket->is_open);
}
