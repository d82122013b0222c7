/* `gpace connect` in exchange mode: each local HTTP request becomes one call, when the session
 * clock says. Opens, closes and aborts stay on this side, and a call that has begun always runs to
 * its end. */
#pragma once

#include "connect/door.h"
#include "reader/video/video.h"
#include "sockets/loop.h"

enum {
    PROXY_CONNECTIONS_MAX = 4096,
};

struct proxy {
    struct loop *loop;
    struct client *client;
    struct door door;
    struct video_clock clock;
    LIST_HEAD(, connection) connections;
    size_t count;
};

void proxy_accept(struct proxy *proxy, int fd);
/* Makes the calls that are due. The next is at the clock's deadline. */
void proxy_send_due(struct proxy *proxy);
void proxy_call_done(struct proxy *proxy, struct call *call);
/* Starts to write each response that has a reader. */
void proxy_answer(struct proxy *proxy);
/* Every call must be done. */
void proxy_close(struct proxy *proxy);
