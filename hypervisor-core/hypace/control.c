#include "hypace/control.h"

#include "hypace/commands.h"
#include "io/descriptor.h"

#include <errno.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CONNECTIONS_MAX = 320,
};

struct connection {
    struct daemon *daemon;
    int fd;
};

static atomic_int connection_count;

/* A socket that refuses connections was left by a HyPace that has gone. */
static void remove_if_stale(const struct address *address)
{
    int probe = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    struct stat status;

    if (lstat(address->local.sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, &address->any, address->size) < 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

int control_listen(const char *path, struct error *error)
{
    struct address address;

    if (!address_of_path(&address, path, error))
        return -1;
    remove_if_stale(&address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    umask(0177);
    if (bind(fd, &address.any, address.size) == 0 && listen(fd, CONNECTIONS_MAX) == 0)
        return fd;
    failed(error, "cannot listen on %s: %s", path,
           errno == EADDRINUSE ? "another HyPace, or some other file, is there" : strerror(errno));
    close(fd);
    return -1;
}

static bool answer_one(const struct connection *connection)
{
    uint8_t packet[COMMAND_MAX + 1];
    int fd;
    ssize_t size = receive_with_descriptor(connection->fd, packet, sizeof packet, &fd);

    if (size <= 0)
        return false;
    char *answer = command_run(connection->daemon, packet, (size_t)size, fd);
    bool sent = send(connection->fd, answer, strlen(answer), MSG_NOSIGNAL) > 0;

    free(answer);
    if (fd >= 0)
        close(fd);
    return sent;
}

static void hang_up(struct connection *connection)
{
    close(connection->fd);
    free(connection);
    connection_count--;
}

static void *converse(void *connection)
{
    while (answer_one(connection))
        continue;
    hang_up(connection);
    return NULL;
}

void control_serve(struct daemon *daemon, int listener, int stop)
{
    struct pollfd events[] = {{stop, POLLIN, 0}, {listener, POLLIN, 0}};

    while (poll(events, COUNT_OF(events), -1) < 0 || !events[0].revents) {
        struct connection accepted = {daemon, accept4(listener, NULL, NULL, SOCK_CLOEXEC)};
        pthread_t thread;

        if (accepted.fd < 0)
            continue;
        struct connection *connection = duplicate(&accepted, sizeof accepted);

        if (connection_count++ < CONNECTIONS_MAX &&
            pthread_create(&thread, NULL, converse, connection) == 0)
            pthread_detach(thread);
        else
            hang_up(connection);
    }
}
