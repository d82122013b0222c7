#include "serve/serve.h"

#include "io/clock.h"
#include "ring/bell.h"
#include "serve/relay.h"
#include "sockets/mux.h"
#include "tunnel/stream.h"

#include <pthread.h>
#include <sys/eventfd.h>

#define JOIN_INTERVAL (10 * MILLISECOND)

/* One client's constant-mode session. */
struct session {
    LIST_ENTRY(session) link;
    uint64_t id;
    struct port *port;
    uint64_t written, limit; /* bytes of its stream */
    struct mux mux;
};

struct guest {
    struct loop loop;
    struct port port;
    struct upstream upstream;
    struct relays relays;
    LIST_HEAD(, session) sessions;
    struct watch bell;
    atomic_bool stopping;
};

static size_t frame_room(struct mux *mux)
{
    const struct session *session = CONTAINER_OF(mux, struct session, mux);
    uint64_t credit = session->limit - MIN(session->limit, session->written + FRAME_PREFIX_SIZE);
    size_t room = port_room(session->port, FRAME_MAX);

    return MIN(credit, room);
}

static void send_frame(struct mux *mux, const uint8_t *frame, size_t size)
{
    struct session *session = CONTAINER_OF(mux, struct session, mux);

    ring_put(&session->port->ring, RECORD_FRAME, session->id, frame, size);
    session->written += FRAME_PREFIX_SIZE + size;
}

static struct session *find_session(const struct guest *guest, uint64_t id)
{
    struct session *session;

    LIST_FOREACH (session, &guest->sessions, link)
        if (session->id == id)
            break;
    return session;
}

static void take_credit(struct guest *guest, struct session *session, const struct event *event)
{
    if (!session) {
        session = NEW(struct session);
        *session = (struct session){
            .id = event->id,
            .port = &guest->port,
            .written = load_le(event->data, 8),
            .mux = {.loop = &guest->loop,
                    .upstream = &guest->upstream.target,
                    .room = frame_room,
                    .send = send_frame,
                    .restart_owed = load_le(event->data + 16, 8) != 0},
        };
        LIST_INSERT_HEAD(&guest->sessions, session, link);
    }
    session->limit = load_le(event->data + 8, 8);
}

static void end_session(struct session *session)
{
    mux_close(&session->mux);
    LIST_REMOVE(session, link);
    free(session);
}

static void reset(struct guest *guest)
{
    relays_cancel_all(&guest->relays);
    upstream_hang_up(&guest->upstream);
    for (struct session *session = LIST_FIRST(&guest->sessions), *next; session; session = next) {
        next = LIST_NEXT(session, link);
        end_session(session);
    }
}

static void dispatch(struct guest *guest, const struct event *event)
{
    struct session *session = find_session(guest, event->id);

    if (event->kind == RECORD_END)
        relays_request(&guest->relays, event);
    else if (event->kind == RECORD_RESET)
        reset(guest);
    else if (event->kind == RECORD_CANCEL && session)
        end_session(session);
    else if (event->kind == RECORD_CANCEL)
        relays_cancel(&guest->relays, event);
    else if (event->kind == RECORD_CREDIT && event->size == CREDIT_SIZE)
        take_credit(guest, session, event);
    else if (event->kind == RECORD_FRAME && session)
        mux_receive(&session->mux, event->data, event->size);
}

/* The loop cannot wait on a futex, so a thread passes each ring of the bell on to it. */
static void *listen_for_bell(void *argument)
{
    struct guest *guest = argument;

    for (uint32_t heard = 0; !guest->stopping;) {
        uint32_t now = bell_wait(&guest->port.ring, heard, SECOND);

        if (now != heard)
            eventfd_write(guest->bell.fd, 1);
        heard = now;
    }
    return NULL;
}

static void silence_bell(struct watch *watch)
{
    eventfd_read(watch->fd, &(eventfd_t){0});
}

static void run(struct guest *guest)
{
    while (!guest->loop.stopped) {
        struct session *session;
        struct event event;

        while (port_next(&guest->port, &event))
            dispatch(guest, &event);
        nanos deadline = relays_tend(&guest->relays);

        LIST_FOREACH (session, &guest->sessions, link)
            mux_pump(&session->mux);
        loop_wait(&guest->loop, deadline);
    }
}

static bool join_and_run(struct guest *guest, struct error *error)
{
    pthread_t listener;

    while (port_join(&guest->port, error) && !guest->port.joined && !guest->loop.stopped)
        loop_wait(&guest->loop, clock_now() + JOIN_INTERVAL);
    if (!guest->port.joined)
        return guest->loop.stopped;
    guest->bell = (struct watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), 0, silence_bell};
    loop_want(&guest->loop, &guest->bell, EPOLLIN);
    int status = pthread_create(&listener, NULL, listen_for_bell, guest);

    if (status)
        return failed(error, "cannot start a thread: %s", strerror(status));
    run(guest);
    guest->stopping = true;
    bell_ring(&guest->port.ring);
    pthread_join(listener, NULL);
    reset(guest);
    return true;
}

bool serve_run(const char *ring, const char *upstream, const char *releases, struct error *error)
{
    struct guest guest = {0};

    loop_init(&guest.loop);
    if (!upstream_init(&guest.upstream, &guest.loop, upstream, error) ||
        !port_open(&guest.port, ring, error))
        return false;
    guest.upstream.releases = releases;
    relays_init(&guest.relays, &guest.upstream, &guest.port);
    bool ran = join_and_run(&guest, error);

    relays_close(&guest.relays);
    port_close(&guest.port);
    return ran;
}
