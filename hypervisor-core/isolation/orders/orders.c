#include "isolation/orders/orders.h"

#include "io/clock.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* The cause is empty if the order was carried out. */
struct reply {
    uint64_t value;
    struct error cause;
};

static bool receive(struct order *order, int *fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof *fd)];
    struct msghdr message = {
        .msg_iov = &(struct iovec){order, sizeof *order},
        .msg_iovlen = 1,
        .msg_control = control,
        .msg_controllen = sizeof control,
    };

    if (recvmsg(STDIN_FILENO, &message, MSG_CMSG_CLOEXEC | MSG_TRUNC) != sizeof *order)
        return false;
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

    if (rights && rights->cmsg_type == SCM_RIGHTS)
        memcpy(fd, CMSG_DATA(rights), sizeof *fd);
    return true;
}

static bool answer_one(obey handler, void *context)
{
    struct reply reply = {0};
    struct order order;
    int fd = -1;

    if (!receive(&order, &fd))
        return false;
    handler(context, &order, fd, &reply.value, &reply.cause);
    if (fd >= 0)
        close(fd);
    size_t size = offsetof(struct reply, cause) + strlen(reply.cause.text);

    return send(STDIN_FILENO, &reply, size, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

bool orders_await(nanos deadline, int stop_fd, obey handler, void *context)
{
    struct pollfd watched[] = {{STDIN_FILENO, POLLIN}, {stop_fd, POLLIN}};
    struct timespec wait = to_timespec(later(deadline - clock_now(), 0));

    if (ppoll(watched, COUNT_OF(watched), deadline == NEVER ? NULL : &wait, NULL) <= 0)
        return true;
    return !watched[1].revents && answer_one(handler, context);
}
