#include "gpace/upstream.h"

#include "gpace/head.h"
#include "gpace/tcp.h"
#include "tunnel/wire.h"

#include <unistd.h>

enum {
    READ_SIZE = 128 * 1024,
};

struct relay {
    struct entry entry;
    TAILQ_ENTRY(relay) link, stall;
    struct upstream *upstream;
    struct watch watch;
    struct origin origin;

    struct buffer request;
    size_t written;
    bool is_head;
    bool may_repeat; /* on a kept-alive connection that has not answered yet */
    struct attempt attempt;

    struct http response;
    bool head_passed, stalled;
    struct buffer unsent; /* the head so far, and after that what the ring had no room for */
    uint64_t sid;
    enum verdict failure;
};

static void relay_free(struct relay *relay)
{
    struct upstream *upstream = relay->upstream;

    if (relay->stalled)
        TAILQ_REMOVE(&upstream->stalled, relay, stall);
    TAILQ_REMOVE(&upstream->relays, relay, link);
    table_remove(&upstream->by_id, &relay->entry);
    loop_close(upstream->loop, &relay->watch);
    buffer_free(&relay->request);
    buffer_free(&relay->unsent);
    free(relay);
}

static void stall(struct relay *relay)
{
    loop_want(relay->upstream->loop, &relay->watch, 0);
    TAILQ_INSERT_TAIL(&relay->upstream->stalled, relay, stall);
    relay->stalled = true;
}

/* Sends the sid, the unsent bytes and then `fresh`; or the failure. May free the relay. */
static void flush(struct relay *relay, const uint8_t *fresh, size_t size)
{
    struct port *port = relay->upstream->port;
    struct buffer *unsent = &relay->unsent;
    uint64_t id = relay->entry.key;
    bool ended = false;
    size_t sent = 0;

    if (relay->sid && port_name_sid(port, id, relay->sid))
        relay->sid = 0;
    if (relay->failure) {
        ended = port_fail(port, id, (uint8_t)relay->failure);
    } else if (!relay->sid) {
        buffer_consume(unsent,
                       port_respond(port, id, buffer_data(unsent), unsent->size, false, &ended));
        if (!unsent->size)
            sent = port_respond(port, id, fresh, size, relay->response.done, &ended);
    }
    if (sent < size)
        buffer_append(unsent, fresh + sent, size - sent);
    if (ended)
        relay_free(relay);
    else if (relay->failure || relay->sid || unsent->size || relay->response.done)
        stall(relay);
    else
        loop_want(relay->upstream->loop, &relay->watch, EPOLLIN);
}

static void fail(struct relay *relay, enum verdict verdict)
{
    loop_close(relay->upstream->loop, &relay->watch);
    relay->failure = verdict;
    flush(relay, NULL, 0);
}

static void await_response(struct relay *relay)
{
    http_init(&relay->response, HTTP_RESPONSE);
    relay->response.answers_head = relay->is_head;
}

/* An idle connection with anything to read has been closed, or holds bytes that answer nobody. */
static int take_idle(struct upstream *upstream)
{
    while (upstream->idle_count) {
        int fd = upstream->idle[--upstream->idle_count];

        if (tcp_read(fd, &(uint8_t){0}, 1) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

/* The server may close an idle connection at any time, so only a request that is safe to repeat
 * takes one. */
static void dial(struct relay *relay, bool may_repeat)
{
    struct upstream *upstream = relay->upstream;

    loop_close(upstream->loop, &relay->watch);
    relay->watch.fd = may_repeat ? take_idle(upstream) : -1;
    relay->may_repeat = relay->watch.fd >= 0;
    if (!relay->may_repeat)
        relay->watch.fd = target_dial(&upstream->target, &relay->attempt);
    relay->written = 0;
    await_response(relay);
    if (relay->watch.fd < 0)
        fail(relay, VERDICT_UPSTREAM_UNREACHABLE);
    else
        loop_want(upstream->loop, &relay->watch, EPOLLOUT);
}

static void broke(struct relay *relay)
{
    if (relay->may_repeat || !relay->written)
        dial(relay, false);
    else
        fail(relay, VERDICT_UPSTREAM_BROKE);
}

static void write_request(struct relay *relay)
{
    ssize_t size = tcp_write(relay->watch.fd, buffer_data(&relay->request) + relay->written,
                             relay->request.size - relay->written);

    if (size < 0 && !relay->written) {
        broke(relay);
        return;
    }
    /* A server that stops reading may still have answered. */
    relay->written += (size_t)MAX(size, 0);
    if (size < 0 || relay->written == relay->request.size)
        loop_want(relay->upstream->loop, &relay->watch, EPOLLIN);
}

static void release_connection(struct relay *relay, bool reusable)
{
    struct upstream *upstream = relay->upstream;

    loop_want(upstream->loop, &relay->watch, 0);
    if (reusable && relay->response.keep_alive && upstream->idle_count < UPSTREAM_IDLE_MAX) {
        upstream->idle[upstream->idle_count++] = relay->watch.fd;
        relay->watch.fd = -1;
    }
    loop_close(upstream->loop, &relay->watch);
}

/* Gathers the head in `unsent`, dropping interim responses. Returns the bytes that it took. */
static size_t take_head(struct relay *relay, const uint8_t *data, size_t size)
{
    struct http *response = &relay->response;
    size_t parsed = http_feed(response, data, size);
    unsigned status = response->parser.status_code;

    buffer_append(&relay->unsent, data, parsed);
    if (!response->head_done || response->failed)
        return parsed;
    if (status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
        response->failed = true;
    } else if (status < HTTP_STATUS_OK) {
        buffer_consume(&relay->unsent, relay->unsent.size);
        await_response(relay);
    } else {
        relay->sid = head_rewrite(response, &relay->unsent, &relay->origin);
        relay->head_passed = true;
    }
    return parsed;
}

static void take_response(struct relay *relay, const uint8_t *data, size_t size)
{
    struct http *response = &relay->response;
    size_t head = 0, body = 0;

    relay->may_repeat = false;
    while (head < size && !relay->head_passed && !response->failed)
        head += take_head(relay, data + head, size - head);
    if (head < size || !size)
        body = http_feed(response, data + head, size - head);
    if (response->failed) {
        fail(relay, VERDICT_UPSTREAM_BROKE);
        return;
    }
    /* Some servers send a body after the answer to a HEAD. */
    if (response->done)
        release_connection(relay, size && head + body == size && !relay->is_head);
    if (relay->head_passed)
        flush(relay, data + head, body);
}

static void read_response(struct relay *relay)
{
    static uint8_t data[READ_SIZE];

    /* Those that have waited for room go first. */
    if (relay->head_passed && !TAILQ_EMPTY(&relay->upstream->stalled)) {
        stall(relay);
        return;
    }
    ssize_t size = tcp_read(relay->watch.fd, data, sizeof data);

    if (size > 0 || (size == TCP_ENDED && relay->head_passed))
        take_response(relay, data, (size_t)MAX(size, 0));
    else if (size < 0)
        broke(relay);
}

static void ready(struct watch *watch)
{
    struct relay *relay = CONTAINER_OF(watch, struct relay, watch);

    if (watch->events & EPOLLOUT)
        write_request(relay);
    else
        read_response(relay);
}

void upstream_request(struct upstream *upstream, uint64_t id, const uint8_t *request, size_t size)
{
    struct relay *relay = NEW(struct relay);
    struct http parsed;

    relay->entry.key = id;
    relay->upstream = upstream;
    relay->watch = (struct watch){.fd = -1, .ready = ready};
    table_add(&upstream->by_id, &relay->entry);
    TAILQ_INSERT_TAIL(&upstream->relays, relay, link);

    /* Anything after one whole request would be answered on another exchange's connection. */
    http_init(&parsed, HTTP_REQUEST);
    if (http_feed(&parsed, request, size) != size || !parsed.done) {
        fail(relay, VERDICT_GUEST_FAILED);
        return;
    }
    uint16_t port = address_port(&upstream->target.address);

    relay->origin =
        (struct origin){.upstream_host = upstream->target.host, .upstream_port = port ? port : 80};
    origin_of_request(&relay->origin, &parsed, request);
    relay->is_head = parsed.parser.method == HTTP_HEAD;
    buffer_append(&relay->request, request, size);
    head_decline_upgrade(&parsed, &relay->request);
    dial(relay, relay->is_head || parsed.parser.method == HTTP_GET);
}

void upstream_cancel(struct upstream *upstream, uint64_t id)
{
    struct entry *entry = table_find(&upstream->by_id, id);

    if (entry)
        relay_free(CONTAINER_OF(entry, struct relay, entry));
}

void upstream_cancel_all(struct upstream *upstream)
{
    for (struct relay *relay = TAILQ_FIRST(&upstream->relays), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, link);
        relay_free(relay);
    }
    table_free(&upstream->by_id);
    while (upstream->idle_count)
        close(upstream->idle[--upstream->idle_count]);
}

void upstream_resume(struct upstream *upstream)
{
    while (!TAILQ_EMPTY(&upstream->stalled) &&
           port_room(upstream->port, RECORD_MAX) >= RECORD_MAX) {
        struct relay *relay = TAILQ_FIRST(&upstream->stalled);

        TAILQ_REMOVE(&upstream->stalled, relay, stall);
        relay->stalled = false;
        flush(relay, NULL, 0);
    }
}

bool upstream_init(struct upstream *upstream, struct loop *loop, struct port *port,
                   const char *text, struct error *error)
{
    *upstream = (struct upstream){.loop = loop, .port = port};
    TAILQ_INIT(&upstream->relays);
    TAILQ_INIT(&upstream->stalled);
    return target_init(&upstream->target, text, error);
}
