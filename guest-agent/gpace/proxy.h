/* `gpace connect` in exchange mode: each local HTTP request becomes one call. Opens, closes and
 * aborts stay on this side, and a call that has begun always runs to its end. */
#pragma once

#include "gpace/loop.h"
#include "tunnel/client.h"

enum {
    PROXY_CONNECTIONS_MAX = 4096,
};

struct proxy {
    struct loop *loop;
    struct client *client;
    LIST_HEAD(, connection) connections;
    size_t count;
};

void proxy_accept(struct proxy *proxy, int fd);
/* Hands over the response of a call that the proxy made. */
void proxy_answer(struct call *call);
/* Every call must have been answered. */
void proxy_close(struct proxy *proxy);
