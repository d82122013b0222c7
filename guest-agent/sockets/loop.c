#include "sockets/loop.h"

#include "io/clock.h"
#include "io/program.h"

#include <errno.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static void stop(struct watch *watch)
{
    CONTAINER_OF(watch, struct loop, stop)->stopped = true;
}

void loop_init(struct loop *loop)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    prctl(PR_SET_TIMERSLACK, 1);
    *loop = (struct loop){
        .fd = epoll_create1(EPOLL_CLOEXEC),
        .stop = {.fd = stop_signals(), .ready = stop},
    };
    loop_want(loop, &loop->stop, EPOLLIN);
}

void loop_want(struct loop *loop, struct watch *watch, uint32_t events)
{
    int change = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;

    if (events == watch->events)
        return;
    if (epoll_ctl(loop->fd, change, watch->fd, &(struct epoll_event){events, {.ptr = watch}}) < 0)
        die("cannot wait on a descriptor: %s", strerror(errno));
    watch->events = events;
    for (int i = 0; !events && i < loop->pending_count; i++)
        if (loop->pending[i].data.ptr == watch)
            loop->pending[i].data.ptr = NULL;
}

void loop_close(struct loop *loop, struct watch *watch)
{
    loop_want(loop, watch, 0);
    if (watch->fd >= 0)
        close(watch->fd);
    watch->fd = -1;
}

void loop_wait(struct loop *loop, nanos deadline)
{
    struct timespec timeout = to_timespec(later(deadline - clock_now(), 0));

    /* epoll_wait alone would round the wait to milliseconds. */
    if (ppoll(&(struct pollfd){loop->fd, POLLIN, 0}, 1, &timeout, NULL) <= 0)
        return;
    loop->pending_count = epoll_wait(loop->fd, loop->pending, COUNT_OF(loop->pending), 0);
    for (int i = 0; i < loop->pending_count; i++) {
        struct watch *watch = loop->pending[i].data.ptr;

        if (watch)
            watch->ready(watch);
    }
    loop->pending_count = 0;
}
