#include "isolation/orders/orders.h"

#include "io/clock.h"
#include "io/descriptor.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

/* The cause is empty if the order was carried out. */
struct reply {
    uint64_t value;
    struct error cause;
};

static bool answer_one(obey handler, void *context)
{
    struct reply reply = {0};
    struct order orders[2]; /* with room to spare, so that a packet that is too long shows */
    int fd;

    if (receive_with_descriptor(STDIN_FILENO, orders, sizeof orders, &fd) != sizeof *orders)
        return false;
    handler(context, orders, fd, &reply.value, &reply.cause);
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
