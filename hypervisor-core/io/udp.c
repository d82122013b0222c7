#include "io/udp.h"

#include <errno.h>
#include <netinet/udp.h>
#include <unistd.h>

enum {
    BUFFER_WANTED = 8 << 20,
};

static bool set_option(int fd, int level, int name, int value)
{
    return setsockopt(fd, level, name, &value, sizeof value) == 0;
}

static size_t receive_buffer(int fd)
{
    int granted = 0;

    getsockopt(fd, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof granted});
    return (size_t)granted;
}

/* Only a privileged process may pass the system's cap, and a container may refuse even that. */
static size_t enlarge_buffers(int fd)
{
    if (!set_option(fd, SOL_SOCKET, SO_RCVBUFFORCE, BUFFER_WANTED))
        set_option(fd, SOL_SOCKET, SO_RCVBUF, BUFFER_WANTED);
    if (!set_option(fd, SOL_SOCKET, SO_SNDBUFFORCE, BUFFER_WANTED))
        set_option(fd, SOL_SOCKET, SO_SNDBUF, BUFFER_WANTED);
    return receive_buffer(fd);
}

static bool udp_open(struct udp *udp, sa_family_t family, bool gso)
{
    int fd = socket(family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    *udp = (struct udp){.fd = fd, .family = family};
    if (fd < 0)
        return false;
    udp->gso = gso && set_option(fd, SOL_UDP, UDP_SEGMENT, 0);
    udp->socket_bytes = enlarge_buffers(fd);
    udp->inbox.memory = must(malloc((size_t)UDP_READS * UDP_READ_SIZE));
    set_option(fd, SOL_UDP, UDP_GRO, 1);
    /* A cell is never split, nor shrunk on the word of an unauthenticated ICMP message. */
    set_option(fd, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
    if (family == AF_INET6) {
        set_option(fd, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
        set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    }
    return set_option(fd, SOL_SOCKET, SO_TIMESTAMPNS, 1);
}

static bool give_up(struct udp *udp, const char *verb, const struct address *address,
                    struct error *error)
{
    char text[ADDRESS_TEXT_MAX];
    int cause = errno;

    udp_close(udp);
    return failed(error, "cannot %s UDP %s: %s%s", verb, address_text(address, text),
                  strerror(cause),
                  cause == EADDRINUSE ? ". Stop what is using the port, or choose another" : "");
}

bool udp_listen(struct udp *udp, const struct address *address, bool shared, bool gso,
                struct error *error)
{
    sa_family_t family = address->any.sa_family;
    bool ready = udp_open(udp, family, gso) &&
                 set_option(udp->fd, SOL_SOCKET, SO_REUSEPORT, shared) &&
                 (family == AF_INET ? set_option(udp->fd, IPPROTO_IP, IP_PKTINFO, 1)
                                    : set_option(udp->fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)) &&
                 bind(udp->fd, &address->any, address->size) == 0;

    return ready || give_up(udp, "listen on", address, error);
}

bool udp_connect(struct udp *udp, const struct address *address, bool gso, struct error *error)
{
    if (!udp_open(udp, address->any.sa_family, gso) ||
        connect(udp->fd, &address->any, address->size) < 0)
        return give_up(udp, "reach", address, error);
    udp->connected = true;
    return true;
}

void udp_limit_buffer(struct udp *udp, uint32_t bytes)
{
    set_option(udp->fd, SOL_SOCKET, SO_RCVBUF, (int)bytes);
    set_option(udp->fd, SOL_SOCKET, SO_SNDBUF, (int)bytes);
    udp->socket_bytes = receive_buffer(udp->fd);
}

void udp_close(struct udp *udp)
{
    if (udp->fd >= 0)
        close(udp->fd);
    free(udp->inbox.memory);
    free(udp->outbox.messages);
    free(udp->outbox.slots);
    *udp = (struct udp){.fd = -1};
}
