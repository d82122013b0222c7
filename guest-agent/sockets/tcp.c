#include "sockets/tcp.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    FLAGS = SOCK_NONBLOCK | SOCK_CLOEXEC,
};

static int without_delay(int fd)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

int tcp_listen(const char *text, struct error *error)
{
    struct address address;

    if (!address_resolve(&address, text, 0, error))
        return -1;
    int fd = socket(address.any.sa_family, SOCK_STREAM | FLAGS, 0);

    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, &address.any, address.size) == 0 && listen(fd, SOMAXCONN) == 0)
        return fd;
    failed(error, "cannot listen on %s: %s%s", text, strerror(errno),
           errno == EADDRINUSE ? ". Stop what is using the port, or choose another" : "");
    if (fd >= 0)
        close(fd);
    return -1;
}

int tcp_accept(int listener)
{
    int fd = accept4(listener, NULL, NULL, FLAGS);

    return fd < 0 ? -1 : without_delay(fd);
}

int tcp_dial(const struct address *address)
{
    int fd = socket(address->any.sa_family, SOCK_STREAM | FLAGS, 0);

    if (fd < 0)
        return -1;
    if (connect(fd, &address->any, address->size) == 0 || errno == EINPROGRESS)
        return without_delay(fd);
    close(fd);
    return -1;
}

static ssize_t outcome(ssize_t moved)
{
    return moved >= 0 ? moved : errno == EAGAIN || errno == EINTR ? 0 : TCP_FAILED;
}

ssize_t tcp_read(int fd, void *to, size_t size)
{
    ssize_t moved = recv(fd, to, size, 0);

    return moved == 0 ? TCP_ENDED : outcome(moved);
}

ssize_t tcp_write(int fd, const void *from, size_t size)
{
    return outcome(send(fd, from, size, MSG_NOSIGNAL));
}
