#include "connect/proxy.h"

#include "io/clock.h"
#include "reader/conversation.h"
#include "sockets/tcp.h"

enum {
    READ_SIZE = 16384,
    /* A longer write would keep the tunnel's next batch waiting. */
    WRITE_SIZE = 256 * 1024,
};

struct connection {
    LIST_ENTRY(connection) link;
    struct proxy *proxy;
    struct watch watch;
    struct conversation *conversation;
};

static void hang_up(struct connection *connection)
{
    loop_close(connection->proxy->loop, &connection->watch);
    LIST_REMOVE(connection, link);
    connection->proxy->count--;
    conversation_free(connection->conversation);
    free(connection);
}

static void follow_phase(struct connection *connection)
{
    static const uint32_t events[] = {
        [PHASE_READING] = EPOLLIN,
        [PHASE_WAITING] = EPOLLRDHUP,
        [PHASE_WRITING] = EPOLLOUT,
        /* Closing with bytes unread would reset the connection, and could destroy the answer. */
        [PHASE_ENDED] = EPOLLIN,
    };

    loop_want(connection->proxy->loop, &connection->watch,
              events[conversation_phase(connection->conversation)]);
}

static void read_some(struct connection *connection)
{
    uint8_t data[READ_SIZE];
    ssize_t size = tcp_read(connection->watch.fd, data, sizeof data);

    if (size < 0) {
        hang_up(connection);
        return;
    }
    conversation_receive(connection->conversation, data, (size_t)size, clock_now());
    follow_phase(connection);
}

static void write_some(struct connection *connection)
{
    size_t unwritten;
    const uint8_t *output = conversation_output(connection->conversation, &unwritten);
    ssize_t size = tcp_write(connection->watch.fd, output, MIN(unwritten, WRITE_SIZE));

    if (size < 0) {
        hang_up(connection);
        return;
    }
    conversation_sent(connection->conversation, (size_t)size, clock_now());
    if (conversation_phase(connection->conversation) == PHASE_ENDED)
        shutdown(connection->watch.fd, SHUT_WR);
    follow_phase(connection);
}

/* A program that has closed only its sending side still reads, so the connection stays open. */
static void notice_leaving(struct connection *connection)
{
    conversation_abandon(connection->conversation);
    loop_want(connection->proxy->loop, &connection->watch, 0);
}

static void ready(struct watch *watch)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);
    enum phase phase = conversation_phase(connection->conversation);

    if (phase == PHASE_WRITING)
        write_some(connection);
    else if (phase == PHASE_WAITING)
        notice_leaving(connection);
    else
        read_some(connection);
}

void proxy_accept(struct proxy *proxy, int fd)
{
    struct connection *connection = NEW(struct connection);

    connection->proxy = proxy;
    connection->watch = (struct watch){.fd = fd, .ready = ready};
    connection->conversation = conversation_new(&proxy->reader, connection);
    LIST_INSERT_HEAD(&proxy->connections, connection, link);
    proxy->count++;
    follow_phase(connection);
}

void proxy_answer(struct proxy *proxy)
{
    for (struct connection *each; (each = reader_take_answered(&proxy->reader, clock_now()));)
        follow_phase(each);
}

void proxy_close(struct proxy *proxy)
{
    reader_free(&proxy->reader, clock_now());
    for (struct connection *each = LIST_FIRST(&proxy->connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        hang_up(each);
    }
}
