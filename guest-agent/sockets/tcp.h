/* Stream sockets that never block. */
#pragma once

#include "io/address.h"

/* Each returns a descriptor, or -1. */
int tcp_listen(const char *text, struct error *error);
int tcp_accept(int listener);
/* A connection that is refused later shows at its first write. */
int tcp_dial(const struct address *address);

/* These return the bytes moved, which may be 0, or one of: */
enum {
    TCP_FAILED = -1,
    TCP_ENDED = -2,
};

ssize_t tcp_read(int fd, void *to, size_t size);
ssize_t tcp_write(int fd, const void *from, size_t size);
