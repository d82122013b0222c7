/* A UDP socket that sends batches with GSO, and receives with GRO and kernel arrival stamps. */
#pragma once

#include "io/address.h"
#include "tunnel/batch.h"

#include <sys/socket.h>

enum {
    UDP_READS = 16,
    UDP_READ_SIZE = 65536, /* whatever GRO merges fits, and so does any oversized datagram */
    UDP_CONTROL_SIZE = 128,
};

struct udp_slot {
    struct address address;
    struct iovec io;
    _Alignas(struct cmsghdr) uint8_t control[UDP_CONTROL_SIZE];
};

/* Datagrams that have been read and not yet taken. The rest wait in the kernel. */
struct udp_inbox {
    struct mmsghdr messages[UDP_READS];
    struct udp_slot slots[UDP_READS];
    uint8_t *memory;
    size_t count, next;
    nanos read_at, wall_offset;
    struct datagram datagram; /* the first one; its size is 0 if there is none */
    size_t merged_after;      /* bytes that follow it in the same read */
};

struct udp_outbox {
    struct mmsghdr *messages;
    struct udp_slot *slots;
    size_t count, allocated;
};

struct udp {
    int fd;
    sa_family_t family;
    bool connected, gso;
    size_t socket_bytes;       /* the receive buffer that the kernel granted */
    int send_error;            /* the errno of the last message that was refused */
    _Atomic int receive_error; /* the last that an ICMP message brought, on a connected socket */
    struct udp_inbox inbox;
    struct udp_outbox outbox;
};

/* With `shared`, several sockets may take one port. */
bool udp_listen(struct udp *udp, const struct address *address, bool shared, bool gso,
                struct error *error);
bool udp_connect(struct udp *udp, const struct address *address, bool gso, struct error *error);
/* Asks for a smaller receive buffer than the largest that the system allows. */
void udp_limit_buffer(struct udp *udp, uint32_t bytes);
void udp_close(struct udp *udp);

/* The oldest datagram, or NULL. It stays until it is dropped. */
const struct datagram *udp_peek(struct udp *udp);
void udp_drop(struct udp *udp);

/* Preparing does all that can be done ahead, so that releasing is one system call. A datagram that
 * the kernel refuses is lost, as it might have been on the wire. */
void udp_prepare(struct udp *udp, const struct batch *batch);
void udp_release(struct udp *udp, const struct batch *batch);
