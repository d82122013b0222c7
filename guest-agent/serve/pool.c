#include "serve/pool.h"

#include "sockets/tcp.h"

#include <unistd.h>

static int remove_at(struct pool *pool, size_t at)
{
    int fd = pool->idle[at].fd;

    memmove(pool->idle + at, pool->idle + at + 1, (--pool->count - at) * sizeof *pool->idle);
    return fd;
}

int pool_take(struct pool *pool, uint64_t client)
{
    for (size_t at = pool->count; at--;) {
        if (pool->idle[at].client != client)
            continue;
        int fd = remove_at(pool, at);

        /* An idle connection that is readable is unusable: the server has closed it, or sent
         * surplus bytes. */
        if (tcp_read(fd, &(uint8_t){0}, 1) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

void pool_put(struct pool *pool, uint64_t client, int fd)
{
    if (pool->count == POOL_SIZE)
        pool_shrink(pool);
    pool->idle[pool->count].fd = fd;
    pool->idle[pool->count++].client = client;
}

void pool_drop(struct pool *pool, uint64_t client)
{
    int fd = pool_take(pool, client);

    if (fd >= 0)
        close(fd);
}

void pool_shrink(struct pool *pool)
{
    if (pool->count)
        close(remove_at(pool, 0));
}
