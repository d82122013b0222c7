#include "connect/carrier.h"

#include "connect/background.h"
#include "connect/tls.h"
#include "connect/websocket.h"
#include "io/clock.h"
#include "sockets/tcp.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

/* A dead address is given up soon, so that the knocks last for a try of the name's next one. */
#define CONNECT_TIMEOUT (3 * SECOND)
#define OPEN_TIMEOUT (10 * SECOND)
#define FLUSH_GRID MILLISECOND
#define UNSENT_MAX (4 * MIB)

enum {
    READ_SIZE = 65536,
    /* The most pieces that one peek decodes, so that a flood of pings cannot starve the owner. */
    PIECES_MAX = 256,
};

struct carrier {
    struct origin gateway;
    struct backlog *backlog;
    pthread_t thread;
    int fd, stop;
    atomic_bool is_open, has_stopped;
    int read_error; /* the errno that stopped the thread, or 0 for the stream's end */

    /* These belong to the thread until `is_open`, and then to the owner. */
    struct tls tls;
    struct websocket websocket;
    struct buffer unsent;
    nanos flush_at;
    struct datagram datagram;
    bool was_heard, has_failed;
    struct error error;
};

static bool explain_break(int cause, struct error *error)
{
    return failed(error, "%s", cause ? strerror(cause) : "it closed the connection");
}

static bool write_out(struct carrier *carrier)
{
    struct buffer *unsent = &carrier->unsent;

    if (!tls_seal(&carrier->tls, &carrier->websocket.out, unsent, &carrier->error))
        return false;
    ssize_t written = unsent->size ? tcp_write(carrier->fd, buffer_data(unsent), unsent->size) : 0;

    if (written < 0)
        return explain_break(errno, &carrier->error);
    buffer_consume(unsent, (size_t)written);
    return unsent->size <= UNSENT_MAX || failed(&carrier->error, "it has stopped reading");
}

static bool decode(struct carrier *carrier, const uint8_t *data, size_t size)
{
    bool is_sound = tls_open(&carrier->tls, data, size, &carrier->websocket.in, &carrier->error);

    /* A close code that came just before the end of TLS says more, and so replaces that error. */
    return websocket_read(&carrier->websocket, &carrier->error) && is_sound;
}

/* The thread. */

static bool await_socket(struct carrier *carrier, short wanted, nanos deadline)
{
    struct pollfd events[] = {{carrier->stop, POLLIN, 0}, {wanted ? carrier->fd : -1, wanted, 0}};
    struct timespec timeout = to_timespec(later(deadline - clock_now(), 0));

    ppoll(events, COUNT_OF(events), deadline == NEVER ? NULL : &timeout, NULL);
    return !events[0].revents;
}

static bool await_opening(struct carrier *carrier, short wanted, nanos deadline)
{
    return (await_socket(carrier, wanted, deadline) && clock_now() < deadline) ||
           failed(&carrier->error, "it does not answer");
}

static ssize_t read_in(struct carrier *carrier, uint8_t *to, size_t room)
{
    ssize_t size = tcp_read(carrier->fd, to, room);

    carrier->read_error = size == TCP_FAILED ? errno : 0;
    return size;
}

static bool open_websocket(struct carrier *carrier)
{
    nanos began = clock_now();
    uint8_t bytes[READ_SIZE];

    if (!await_opening(carrier, POLLOUT, began + CONNECT_TIMEOUT))
        return false;
    tls_init(&carrier->tls, &carrier->gateway);
    while (!carrier->websocket.is_open) {
        if (!write_out(carrier) ||
            !await_opening(carrier, carrier->unsent.size ? POLLOUT : POLLIN, began + OPEN_TIMEOUT))
            return false;
        ssize_t size = read_in(carrier, bytes, sizeof bytes);

        if (size < 0)
            return explain_break(carrier->read_error, &carrier->error);
        carrier->was_heard |= size > 0;
        if (size && !decode(carrier, bytes, (size_t)size))
            return false;
    }
    return true;
}

static void keep(struct backlog *backlog, uint8_t *bytes, size_t size)
{
    struct datagram piece = {.stamp = clock_now()};

    for (size_t at = 0; at < size; at += piece.size) {
        piece.data = bytes + at;
        piece.size = MIN(size - at, backlog->slot_size);
        backlog_add(backlog, &piece);
    }
    backlog_ring(backlog);
}

/* No byte of a stream may be lost, so the thread pauses while the backlog is full. Only a gateway
 * that sends more than the tunnel's window can fill it. */
static void move_bytes(struct carrier *carrier)
{
    struct backlog *backlog = carrier->backlog;
    uint8_t bytes[READ_SIZE];

    for (;;) {
        size_t room = MIN(backlog_room(backlog) * backlog->slot_size, sizeof bytes);

        if (!await_socket(carrier, room ? POLLIN : 0, room ? NEVER : clock_now() + MILLISECOND))
            return;
        ssize_t size = room ? read_in(carrier, bytes, room) : 0;

        if (size < 0)
            return;
        keep(backlog, bytes, (size_t)size);
    }
}

static void *run(void *argument)
{
    struct carrier *carrier = argument;

    prctl(PR_SET_NAME, "gpace-gateway");
    if (open_websocket(carrier)) {
        carrier->is_open = true;
        backlog_ring(carrier->backlog);
        move_bytes(carrier);
    }
    carrier->has_stopped = true;
    backlog_ring(carrier->backlog);
    return NULL;
}

/* The owner. */

struct carrier *carrier_start(const struct origin *gateway, const struct address *address,
                              struct backlog *backlog, struct error *error)
{
    int stop = eventfd(0, EFD_CLOEXEC), fd = stop < 0 ? -1 : tcp_dial(address);

    if (fd < 0) {
        explain_break(errno, error);
        close(stop);
        return NULL;
    }
    struct carrier *carrier = NEW(struct carrier);

    carrier->gateway = *gateway;
    carrier->backlog = backlog;
    carrier->fd = fd;
    carrier->stop = stop;
    carrier->flush_at = NEVER;
    websocket_init(&carrier->websocket, gateway);
    carrier->thread = background_start(run, carrier);
    return carrier;
}

void carrier_stop(struct carrier *carrier)
{
    if (!carrier)
        return;
    eventfd_write(carrier->stop, 1);
    pthread_join(carrier->thread, NULL);
    while (backlog_peek(carrier->backlog))
        backlog_drop(carrier->backlog);
    close(carrier->stop);
    close(carrier->fd);
    tls_free(&carrier->tls);
    websocket_free(&carrier->websocket);
    buffer_free(&carrier->unsent);
    free(carrier);
}

enum carrier_state carrier_state(const struct carrier *carrier)
{
    bool has_stopped = carrier->has_stopped;

    if (!carrier->is_open)
        return has_stopped ? CARRIER_ENDED : CARRIER_OPENING;
    return carrier->has_failed && !carrier->websocket.arrived.size ? CARRIER_ENDED : CARRIER_OPEN;
}

const struct error *carrier_error(const struct carrier *carrier)
{
    return &carrier->error;
}

bool carrier_was_heard(const struct carrier *carrier)
{
    return carrier->was_heard;
}

static bool is_usable(const struct carrier *carrier)
{
    return carrier->is_open && !carrier->has_failed;
}

/* The owner also wakes for its readers, so what is left over waits for a time of its own. */
static void write_now(struct carrier *carrier, nanos now)
{
    carrier->has_failed = !write_out(carrier);
    carrier->flush_at = carrier->unsent.size ? on_grid(now + 1, FLUSH_GRID) : NEVER;
}

void carrier_send(struct carrier *carrier, const struct batch *batch, nanos now)
{
    if (!is_usable(carrier))
        return;
    websocket_send(&carrier->websocket, batch);
    write_now(carrier, now);
}

nanos carrier_flush(struct carrier *carrier, nanos now)
{
    if (is_usable(carrier) && carrier->flush_at <= now)
        write_now(carrier, now);
    return is_usable(carrier) ? carrier->flush_at : NEVER;
}

/* False if there is nothing more to decode for now. */
static bool decode_piece(struct carrier *carrier)
{
    const struct datagram *piece = backlog_peek(carrier->backlog);

    if (!is_usable(carrier))
        return false;
    /* The thread may have added its last piece just after that look. */
    if (!piece && carrier->has_stopped && !(piece = backlog_peek(carrier->backlog))) {
        explain_break(carrier->read_error, &carrier->error);
        carrier->has_failed = true;
    }
    if (!piece)
        return false;
    carrier->has_failed = !decode(carrier, piece->data, piece->size);
    carrier->datagram.stamp = piece->stamp;
    if (carrier->websocket.out.size) /* the answer to a ping */
        carrier->flush_at = earlier(carrier->flush_at, piece->stamp + FLUSH_GRID);
    backlog_drop(carrier->backlog);
    return true;
}

const struct datagram *carrier_peek(struct carrier *carrier)
{
    for (unsigned pieces = 0; pieces < PIECES_MAX; pieces++) {
        if (carrier->is_open && websocket_peek(&carrier->websocket, &carrier->datagram))
            return &carrier->datagram;
        if (!decode_piece(carrier))
            return NULL;
    }
    backlog_ring(carrier->backlog);
    return NULL;
}

void carrier_drop(struct carrier *carrier)
{
    websocket_drop(&carrier->websocket);
}
