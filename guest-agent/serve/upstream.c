#include "serve/upstream.h"

#include "serve/reply.h"
#include "sockets/tcp.h"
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
    uint64_t client;

    struct forward forward;
    struct buffer request;
    size_t written;
    bool may_repeat; /* on a kept-alive connection that has not answered yet */
    struct attempt attempt;

    struct http response;
    bool head_passed, stalled;
    struct buffer unsent; /* the head so far, and after that what the ring had no room for */
    uint64_t sid;
    enum verdict failure;
};

/* What the server may call itself. On a Unix socket it is localhost. */
static void name_server(const struct target *target, struct origin names[SERVER_NAMES])
{
    char address[ADDRESS_TEXT_MAX], machine[HOST_MAX] = "";
    bool has_host = target->host[0];
    const char *texts[SERVER_NAMES] = {has_host ? target->text : "",
                                       has_host ? address_text(&target->address, address) : "",
                                       machine};

    gethostname(machine, sizeof machine - 1);
    for (size_t i = 0; i < SERVER_NAMES; i++) {
        if (!origin_of_authority(&names[i], texts[i], strlen(texts[i]), false))
            names[i] = (struct origin){.host = "localhost"};
        names[i].port = has_host ? address_port(&target->address) : 80;
    }
}

static void relay_free(struct relay *relay)
{
    struct upstream *upstream = relay->upstream;

    if (relay->stalled)
        TAILQ_REMOVE(&upstream->stalled, relay, stall);
    TAILQ_REMOVE(&upstream->relays, relay, link);
    table_remove(&upstream->by_id, &relay->entry);
    loop_close(upstream->loop, &relay->watch);
    forward_free(&relay->forward);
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

/* Answers in the server's place. */
static void refuse(struct relay *relay, llhttp_status_t status, const char *code, const char *text)
{
    loop_close(relay->upstream->loop, &relay->watch);
    buffer_consume(&relay->unsent, relay->unsent.size);
    http_refusal(&relay->unsent, status, code, text, relay->forward.is_head);
    relay->response.done = true;
    flush(relay, NULL, 0);
}

static void await_response(struct relay *relay)
{
    buffer_consume(&relay->unsent, relay->unsent.size);
    http_init(&relay->response, HTTP_RESPONSE);
    relay->response.answers_head = relay->forward.is_head;
}

/* The server may close an idle connection at any time, so only a request that is safe to repeat
 * takes one. */
static void dial(struct relay *relay, bool may_repeat)
{
    struct upstream *upstream = relay->upstream;

    loop_close(upstream->loop, &relay->watch);
    relay->watch.fd = may_repeat ? pool_take(&upstream->pool, relay->client) : -1;
    relay->may_repeat = relay->watch.fd >= 0;
    if (!relay->may_repeat) {
        /* An idle connection is closed first, because a server with few workers may have them all
         * tied to idle ones. */
        pool_shrink(&upstream->pool);
        relay->watch.fd = target_dial(&upstream->target, &relay->attempt);
    }
    relay->written = 0;
    await_response(relay);
    if (relay->watch.fd < 0)
        fail(relay, VERDICT_UPSTREAM_UNREACHABLE);
    else
        loop_want(upstream->loop, &relay->watch, EPOLLOUT);
}

static void ask(struct relay *relay)
{
    buffer_consume(&relay->request, relay->request.size);
    forward_write(&relay->forward, &relay->request);
    relay->attempt = (struct attempt){0};
    dial(relay, relay->forward.is_safe);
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

/* The server may not have read all of a request's body, and some send a body where none belongs. */
static bool ended_cleanly(const struct relay *relay)
{
    return relay->response.keep_alive && relay->written == relay->request.size &&
           !relay->forward.body.size && !relay->forward.is_head && !relay->response.body_skipped;
}

static void release_connection(struct relay *relay, bool has_surplus)
{
    struct upstream *upstream = relay->upstream;

    loop_want(upstream->loop, &relay->watch, 0);
    if (relay->client && !has_surplus && ended_cleanly(relay)) {
        pool_put(&upstream->pool, relay->client, relay->watch.fd);
        relay->watch.fd = -1;
    }
    loop_close(upstream->loop, &relay->watch);
}

/* Gathers the head in `unsent`, dropping interim responses. Returns the bytes that it took, which
 * may reach into the body. */
static size_t gather_head(struct relay *relay, const uint8_t *data, size_t size)
{
    struct http *response = &relay->response;
    size_t taken = 0;

    while (taken < size && !response->head_done && !response->failed) {
        size_t parsed = http_feed(response, data + taken, size - taken);
        unsigned status = response->parser.status_code;

        buffer_append(&relay->unsent, data + taken, parsed);
        taken += parsed;
        if (status == HTTP_STATUS_SWITCHING_PROTOCOLS && response->head_done)
            response->failed = true;
        else if (status < HTTP_STATUS_OK && response->done)
            await_response(relay);
    }
    return taken;
}

/* Returns false if the reader is to get another response than this one. May free the relay. */
static bool pass_head(struct relay *relay)
{
    const struct http *response = &relay->response;
    struct buffer gathered = relay->unsent;
    const uint8_t *message = buffer_data(&gathered);
    enum detour detour = reply_detour(response, message, &relay->forward);

    if (detour == DETOUR_MOVED)
        ask(relay);
    else if (detour == DETOUR_ENDLESS)
        refuse(relay, HTTP_STATUS_BAD_GATEWAY, "redirect-loop",
               "The server redirects this request to itself on https, without end. The service's "
               "origins must list that https origin, and the server must serve the site on its "
               "plain HTTP port when X-Forwarded-Proto is https.");
    if (detour != DETOUR_NONE)
        return false;
    relay->unsent = (struct buffer){0};
    relay->sid = reply_sid(response, message);
    reply_write_head(&relay->unsent, response, message, &relay->forward);
    buffer_append(&relay->unsent, message + response->head_size,
                  gathered.size - response->head_size);
    buffer_free(&gathered);
    relay->head_passed = true;
    return true;
}

static void take_response(struct relay *relay, const uint8_t *data, size_t size)
{
    struct http *response = &relay->response;
    size_t head = relay->head_passed ? 0 : gather_head(relay, data, size);
    size_t body = relay->head_passed ? http_feed(response, data, size) : 0;

    relay->may_repeat = false;
    if (response->head_too_large) {
        refuse(relay, HTTP_STATUS_BAD_GATEWAY, "head-too-large",
               "The head of the server's response has over 80 KiB or over 256 fields. The server "
               "must send a smaller one.");
    } else if (response->failed) {
        fail(relay, VERDICT_UPSTREAM_BROKE);
    } else if (relay->head_passed || (response->head_done && pass_head(relay))) {
        if (response->done)
            release_connection(relay, head + body < size);
        flush(relay, data, body);
    }
}

static void read_response(struct relay *relay)
{
    static uint8_t data[READ_SIZE];

    /* Relays that are waiting for room in the ring go before this one. */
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

void upstream_request(struct upstream *upstream, const struct event *request)
{
    struct relay *relay = NEW(struct relay);

    relay->entry.key = request->id;
    relay->upstream = upstream;
    relay->client = request->client;
    relay->watch = (struct watch){.fd = -1, .ready = ready};
    table_add(&upstream->by_id, &relay->entry);
    TAILQ_INSERT_TAIL(&upstream->relays, relay, link);

    name_server(&upstream->target, relay->forward.site.server);
    site_add_origins(&relay->forward.site, request->origins);
    if (forward_read(&relay->forward, request->data, request->size, request->label))
        ask(relay);
    else
        refuse(relay, HTTP_STATUS_BAD_REQUEST, "not-http",
               "This is not one well-formed HTTP/1 request, so the server has not seen it.");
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
    while (upstream->pool.count)
        pool_shrink(&upstream->pool);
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
