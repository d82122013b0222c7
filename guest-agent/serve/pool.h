/* Kept-alive connections to the server. Each serves one client only, because a server can send
 * surplus bytes at any time, and the next request on that connection would get them. */
#pragma once

#include "tunnel/base.h"

enum {
    POOL_SIZE = 64,
};

struct pool {
    struct {
        int fd;
        uint64_t client;
    } idle[POOL_SIZE]; /* the newest last */
    size_t count;
};

/* Returns -1 if the client has none. */
int pool_take(struct pool *pool, uint64_t client);
void pool_put(struct pool *pool, uint64_t client, int fd);
/* Closes one of the client's, if it has one. */
void pool_drop(struct pool *pool, uint64_t client);
/* Closes the oldest, if there is one. */
void pool_shrink(struct pool *pool);
