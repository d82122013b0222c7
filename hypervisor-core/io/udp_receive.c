#include "io/clock.h"
#include "io/udp.h"

#include <errno.h>
#include <netinet/udp.h>

static void refill(struct udp *udp)
{
    struct udp_inbox *inbox = &udp->inbox;
    struct timespec wall;

    for (size_t i = 0; i < UDP_READS; i++) {
        struct udp_slot *slot = &inbox->slots[i];

        slot->io = (struct iovec){inbox->memory + i * UDP_READ_SIZE, UDP_READ_SIZE};
        inbox->messages[i].msg_hdr = (struct msghdr){
            .msg_name = &slot->address.any,
            .msg_namelen = sizeof slot->address.v6,
            .msg_iov = &slot->io,
            .msg_iovlen = 1,
            .msg_control = slot->control,
            .msg_controllen = sizeof slot->control,
        };
    }
    int count = recvmmsg(udp->fd, inbox->messages, UDP_READS, 0, NULL);

    if (count < 0 && errno != EAGAIN && errno != EINTR)
        udp->receive_error = errno;
    inbox->count = count > 0 ? (size_t)count : 0;
    inbox->next = 0;
    clock_gettime(CLOCK_REALTIME, &wall);
    inbox->read_at = clock_now();
    inbox->wall_offset = from_timespec(wall) - inbox->read_at;
}

static void read_sender(struct peer *peer, const struct address *address)
{
    peer->port = address->v4.sin_port;
    if (address->any.sa_family == AF_INET) {
        memcpy(peer->remote, &address->v4.sin_addr, sizeof address->v4.sin_addr);
        return;
    }
    memcpy(peer->remote, &address->v6.sin6_addr, sizeof peer->remote);
    peer->scope = address->v6.sin6_scope_id;
}

/* The kernel stamps by the wall clock. If that is set while a datagram waits, the stamp is absurd,
 * and the time of the read stands in for it. */
static nanos monotonic_stamp(const struct udp_inbox *inbox, struct timespec wall)
{
    nanos stamp = from_timespec(wall) - inbox->wall_offset;

    return stamp > inbox->read_at || stamp < inbox->read_at - SECOND ? inbox->read_at : stamp;
}

static void read_control(struct udp *udp, const struct cmsghdr *control)
{
    struct datagram *datagram = &udp->inbox.datagram;
    const void *data = CMSG_DATA(control);

    if (control->cmsg_level == SOL_SOCKET && control->cmsg_type == SCM_TIMESTAMPNS)
        datagram->stamp = monotonic_stamp(&udp->inbox, *(const struct timespec *)data);
    else if (control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO)
        datagram->size = MIN(datagram->size, (size_t) * (const int *)data);
    else if (control->cmsg_level == IPPROTO_IP && control->cmsg_type == IP_PKTINFO)
        memcpy(datagram->peer.local, &((const struct in_pktinfo *)data)->ipi_spec_dst, 4);
    else if (control->cmsg_level == IPPROTO_IPV6 && control->cmsg_type == IPV6_PKTINFO)
        memcpy(datagram->peer.local, &((const struct in6_pktinfo *)data)->ipi6_addr, 16);
}

static void unpack_next(struct udp *udp)
{
    struct udp_inbox *inbox = &udp->inbox;
    struct udp_slot *slot = &inbox->slots[inbox->next];
    struct mmsghdr *message = &inbox->messages[inbox->next++];

    inbox->datagram = (struct datagram){
        .data = slot->io.iov_base,
        .size = message->msg_len,
        .stamp = inbox->read_at,
    };
    if (!udp->connected)
        read_sender(&inbox->datagram.peer, &slot->address);
    for (struct cmsghdr *control = CMSG_FIRSTHDR(&message->msg_hdr); control;
         control = CMSG_NXTHDR(&message->msg_hdr, control))
        read_control(udp, control);
    inbox->merged_after = message->msg_len - inbox->datagram.size;
}

const struct datagram *udp_peek(struct udp *udp)
{
    struct udp_inbox *inbox = &udp->inbox;

    if (!inbox->datagram.size && inbox->next == inbox->count)
        refill(udp);
    while (!inbox->datagram.size && inbox->next < inbox->count)
        unpack_next(udp);
    return inbox->datagram.size ? &inbox->datagram : NULL;
}

void udp_drop(struct udp *udp)
{
    struct udp_inbox *inbox = &udp->inbox;

    inbox->datagram.data += inbox->datagram.size;
    inbox->datagram.size = MIN(inbox->datagram.size, inbox->merged_after);
    inbox->merged_after -= inbox->datagram.size;
}
