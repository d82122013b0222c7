#include "io/descriptor.h"

#include "tunnel/base.h"

#include <sys/socket.h>
#include <unistd.h>

ssize_t receive_with_descriptor(int socket, void *packet, size_t size, int *fd)
{
    _Alignas(struct cmsghdr) uint8_t room[CMSG_SPACE(sizeof(int))];
    struct msghdr message = {
        .msg_iov = &(struct iovec){packet, size},
        .msg_iovlen = 1,
        .msg_control = room,
        .msg_controllen = sizeof room,
    };
    ssize_t received = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);
    struct cmsghdr *control = received > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    int fds[2] = {-1, -1};

    if (control && control->cmsg_type == SCM_RIGHTS)
        memcpy(fds, CMSG_DATA(control), MIN(control->cmsg_len - CMSG_LEN(0), sizeof fds));
    if (fds[1] >= 0)
        close(fds[1]);
    *fd = fds[0];
    return received;
}
