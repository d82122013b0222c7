#include "io/clock.h"
#include "libgpace/error.h"
#include "libgpace/gpace.h"
#include "ring/bell.h"
#include "serve/port.h"
#include "tunnel/wire.h"

#define JOIN_INTERVAL (10 * MILLISECOND)
/* A host that reads nothing for this long has gone, or has no more use for the response. */
#define ROOM_TIMEOUT (30 * SECOND)

struct request {
    TAILQ_ENTRY(request) link;
    uint64_t id;
    size_t size;
    uint8_t data[];
};

struct gpace_guest {
    struct port port;
    uint32_t heard;
    TAILQ_HEAD(, request) arrived;
    struct request *given;
};

struct gpace_guest *gpace_guest_open(const char *ring)
{
    struct gpace_guest *guest = NEW(struct gpace_guest);

    TAILQ_INIT(&guest->arrived);
    if (!port_open(&guest->port, ring, last_error())) {
        free(guest);
        return NULL;
    }
    if (port_join(&guest->port, last_error()))
        return guest;
    gpace_guest_close(guest);
    return NULL;
}

static bool cancels(const struct event *event, uint64_t id)
{
    return event->kind == RECORD_RESET || (event->kind == RECORD_CANCEL && event->id == id);
}

static void drop_cancelled(struct gpace_guest *guest, const struct event *event)
{
    for (struct request *request = TAILQ_FIRST(&guest->arrived), *next; request; request = next) {
        next = TAILQ_NEXT(request, link);
        if (cancels(event, request->id)) {
            TAILQ_REMOVE(&guest->arrived, request, link);
            free(request);
        }
    }
}

void gpace_guest_close(struct gpace_guest *guest)
{
    if (!guest)
        return;
    drop_cancelled(guest, &(struct event){.kind = RECORD_RESET});
    port_close(&guest->port);
    free(guest->given);
    free(guest);
}

/* Queues the requests that have come. Returns whether the exchange `id` has been cancelled. */
static bool gather(struct gpace_guest *guest, uint64_t id)
{
    bool cancelled = false;

    for (struct event event; port_next(&guest->port, &event);) {
        if (event.kind != RECORD_END) {
            cancelled |= cancels(&event, id);
            drop_cancelled(guest, &event);
            continue;
        }
        struct request *request = must(malloc(sizeof *request + event.size));

        request->id = event.id;
        request->size = event.size;
        memcpy(request->data, event.data, event.size);
        TAILQ_INSERT_TAIL(&guest->arrived, request, link);
    }
    return cancelled;
}

static void wait_until(struct gpace_guest *guest, nanos deadline)
{
    nanos now = clock_now();

    if (guest->port.joined)
        guest->heard = bell_wait(&guest->port.ring, guest->heard, later(deadline - now, 0));
    else
        sleep_until(earlier(deadline, now + JOIN_INTERVAL));
}

int gpace_guest_receive(struct gpace_guest *guest, struct gpace_message *request, int timeout_ms)
{
    nanos deadline = timeout_ms < 0 ? NEVER : clock_now() + timeout_ms * MILLISECOND;

    free(guest->given);
    guest->given = NULL;
    for (;; wait_until(guest, deadline)) {
        if (!guest->port.joined && !port_join(&guest->port, last_error()))
            return -1;
        if (guest->port.joined)
            gather(guest, 0);
        if (!TAILQ_EMPTY(&guest->arrived))
            break;
        if (clock_now() >= deadline)
            return 0;
    }
    guest->given = TAILQ_FIRST(&guest->arrived);
    TAILQ_REMOVE(&guest->arrived, guest->given, link);
    *request = (struct gpace_message){guest->given->id, guest->given->data, guest->given->size};
    return 1;
}

static bool await_room(struct gpace_guest *guest, uint64_t id)
{
    nanos deadline = clock_now() + ROOM_TIMEOUT;

    if (!guest->port.joined)
        return failed(last_error(), "no request has come yet");
    while (port_room(&guest->port, RECORD_MAX) < RECORD_MAX) {
        if (gather(guest, id) || clock_now() >= deadline)
            return failed(last_error(), "the exchange ended before its response was sent");
        wait_until(guest, deadline);
    }
    return true;
}

int gpace_guest_name_sid(struct gpace_guest *guest, uint64_t id, uint64_t sid)
{
    return await_room(guest, id) && port_name_sid(&guest->port, id, sid) ? 0 : -1;
}

int gpace_guest_reply(struct gpace_guest *guest, uint64_t id, const void *data, size_t size)
{
    bool ended = false;

    for (size_t sent = 0; !ended;) {
        if (!await_room(guest, id))
            return -1;
        sent += port_respond(&guest->port, id, size ? (const uint8_t *)data + sent : NULL,
                             size - sent, true, &ended);
    }
    return 0;
}

int gpace_guest_fail(struct gpace_guest *guest, uint64_t id)
{
    return await_room(guest, id) && port_fail(&guest->port, id, VERDICT_GUEST_FAILED) ? 0 : -1;
}
