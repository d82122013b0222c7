/* `gpace connect` in exchange mode: joins each local TCP connection to a reader's conversation. */
#pragma once

#include "connect/door.h"
#include "reader/reader.h"
#include "sockets/loop.h"

enum {
    PROXY_CONNECTIONS_MAX = 4096,
};

struct proxy {
    struct loop *loop;
    struct door door;
    struct reader reader;
    LIST_HEAD(, connection) connections;
    size_t count;
};

void proxy_accept(struct proxy *proxy, int fd);
/* Starts to write each response that has come. */
void proxy_answer(struct proxy *proxy);
/* The reader's driver must have been stopped. */
void proxy_close(struct proxy *proxy);
