#include "io/udp.h"

#include <errno.h>
#include <netinet/udp.h>

static void add_control(struct msghdr *message, int level, int type, const void *data, size_t size)
{
    struct cmsghdr *control = (void *)((uint8_t *)message->msg_control + message->msg_controllen);

    memset(control, 0, CMSG_SPACE(size));
    control->cmsg_len = CMSG_LEN(size);
    control->cmsg_level = level;
    control->cmsg_type = type;
    memcpy(CMSG_DATA(control), data, size);
    message->msg_controllen += CMSG_SPACE(size);
}

/* A host with several addresses must answer from the one that the client wrote to. */
static void address_to(struct msghdr *message, struct address *address, sa_family_t family,
                       const struct peer *peer)
{
    message->msg_name = &address->any;
    if (family == AF_INET) {
        struct in_pktinfo from = {0};

        address->v4 = (struct sockaddr_in){.sin_family = family, .sin_port = (uint16_t)peer->port};
        memcpy(&address->v4.sin_addr, peer->remote, 4);
        memcpy(&from.ipi_spec_dst, peer->local, 4);
        message->msg_namelen = sizeof address->v4;
        add_control(message, IPPROTO_IP, IP_PKTINFO, &from, sizeof from);
        return;
    }
    struct in6_pktinfo from = {0};

    address->v6 = (struct sockaddr_in6){
        .sin6_family = family,
        .sin6_port = (uint16_t)peer->port,
        .sin6_scope_id = peer->scope,
    };
    memcpy(&address->v6.sin6_addr, peer->remote, 16);
    memcpy(&from.ipi6_addr, peer->local, 16);
    message->msg_namelen = sizeof address->v6;
    add_control(message, IPPROTO_IPV6, IPV6_PKTINFO, &from, sizeof from);
}

/* One message for `count` datagrams of a train, from its `first`. */
static struct msghdr compose(const struct udp *udp, struct udp_slot *slot,
                             const struct train *train, size_t first, size_t count)
{
    struct msghdr message = {.msg_iov = &slot->io, .msg_iovlen = 1, .msg_control = slot->control};
    uint16_t segment = (uint16_t)train->size;

    slot->io = (struct iovec){train->data + first * train->size, count * train->size};
    if (!udp->connected)
        address_to(&message, &slot->address, udp->family, &train->peer);
    if (count > 1)
        add_control(&message, SOL_UDP, UDP_SEGMENT, &segment, sizeof segment);
    return message;
}

void udp_prepare(struct udp *udp, const struct batch *batch)
{
    struct udp_outbox *outbox = &udp->outbox;
    size_t most = batch->capacity / CELL_SIZE_DEFAULT;

    if (outbox->allocated < most) {
        outbox->messages = must(realloc(outbox->messages, most * sizeof *outbox->messages));
        outbox->slots = must(realloc(outbox->slots, most * sizeof *outbox->slots));
        outbox->allocated = most;
    }
    outbox->count = 0;
    for (size_t i = 0; i < batch->train_count; i++) {
        const struct train *train = &batch->trains[i];
        size_t step = udp->gso ? train->count : 1;

        for (size_t first = 0; first < train->count; first += step, outbox->count++)
            outbox->messages[outbox->count].msg_hdr =
                compose(udp, &outbox->slots[outbox->count], train, first, step);
    }
}

/* Some devices advertise GSO and then refuse it. A path with a small MTU fails the same way, so GSO
 * is given up only if the same datagrams pass without it. */
static void send_unsegmented(struct udp *udp, const struct train *train)
{
    for (size_t i = 0; i < train->count; i++) {
        struct udp_slot slot;
        struct msghdr message = compose(udp, &slot, train, i, 1);

        if (sendmsg(udp->fd, &message, 0) < 0) {
            udp->send_error = errno;
            return;
        }
    }
    udp->gso = false;
}

void udp_release(struct udp *udp, const struct batch *batch)
{
    struct udp_outbox *outbox = &udp->outbox;
    bool segmented = udp->gso, retried = false;

    for (size_t next = 0; next < outbox->count;) {
        int sent = sendmmsg(udp->fd, outbox->messages + next, (unsigned)(outbox->count - next), 0);

        if (sent > 0) {
            next += (size_t)sent;
            continue;
        }
        udp->send_error = errno;
        /* The kernel is reporting an earlier datagram's failure, so this one has yet to be sent. */
        if (errno == ECONNREFUSED && !retried) {
            retried = true;
            continue;
        }
        if ((errno == EINVAL || errno == EIO) && segmented && batch->trains[next].count > 1)
            send_unsegmented(udp, &batch->trains[next]);
        next++;
    }
}
