#include "connect/proxy.h"

#include "http/http.h"
#include "io/clock.h"
#include "sockets/tcp.h"

#include <stdio.h>

enum {
    READ_SIZE = 16384,
    /* A longer write would keep the tunnel's next batch waiting. */
    WRITE_SIZE = 256 * 1024,
    /* The room that a schedule set leaves for a head, unless its header_bytes says otherwise. */
    USUAL_HEAD_SIZE = 2048,
};

enum phase {
    PHASE_READING,
    PHASE_CALLING,
    PHASE_WRITING,
    /* Closing with bytes unread would reset the connection, and could destroy the answer. */
    PHASE_DRAINING,
};

struct connection {
    LIST_ENTRY(connection) link;
    struct proxy *proxy;
    struct watch watch;
    enum phase phase;

    struct buffer input;
    struct http request;
    bool continued, is_head, keep_alive;

    struct fetch *fetch;
    struct buffer refusal;
    const uint8_t *unwritten;
    size_t unwritten_size;
};

static void forget_response(struct connection *connection)
{
    if (connection->fetch)
        fetch_free(connection->fetch);
    connection->fetch = NULL;
    buffer_free(&connection->refusal);
}

static void hang_up(struct connection *connection)
{
    loop_close(connection->proxy->loop, &connection->watch);
    LIST_REMOVE(connection, link);
    connection->proxy->count--;
    forget_response(connection);
    buffer_free(&connection->input);
    free(connection);
}

static void enter(struct connection *connection, enum phase phase)
{
    static const uint32_t events[] = {EPOLLIN, EPOLLRDHUP, EPOLLOUT, EPOLLIN};

    connection->phase = phase;
    loop_want(connection->proxy->loop, &connection->watch, events[phase]);
}

static void respond(struct connection *connection, const void *response, size_t size)
{
    connection->unwritten = response;
    connection->unwritten_size = size;
    enter(connection, PHASE_WRITING);
}

static void refuse(struct connection *connection, llhttp_status_t status, const char *code,
                   const char *text)
{
    http_refusal(&connection->refusal, status, code, text, connection->is_head);
    connection->keep_alive = false;
    respond(connection, buffer_data(&connection->refusal), connection->refusal.size);
}

static void refuse_with(struct connection *connection, enum verdict verdict)
{
    refuse(connection,
           verdict == VERDICT_REQUEST_TOO_LARGE ? HTTP_STATUS_PAYLOAD_TOO_LARGE
                                                : HTTP_STATUS_BAD_GATEWAY,
           verdict_code(verdict), verdict_text(verdict));
}

static void ask(struct connection *connection)
{
    struct request request;

    request_init(&request, &connection->request, buffer_data(&connection->input));
    connection->keep_alive = connection->request.keep_alive;
    buffer_consume(&connection->input, request.size);
    enter(connection, PHASE_CALLING);
    video_ask(&connection->proxy->clock, &request, connection, clock_now());
}

static bool too_large(const struct connection *connection)
{
    const struct http *request = &connection->request;
    uint64_t limit = connection->proxy->client->terms.request_bytes;

    return request->head_too_large || request->size > limit ||
           request->stated_length > limit - request->head_size;
}

static bool wants_stream(const struct connection *connection)
{
    const struct http *request = &connection->request;
    const uint8_t *message = buffer_data(&connection->input);

    return request->parser.method == HTTP_CONNECT ||
           http_field_is(request, message, "upgrade", "websocket") ||
           http_field_is(request, message, "accept", "text/event-stream");
}

/* The tunnel carries whole messages, so only this end can ask for the body. */
static void invite_body(struct connection *connection)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

    if (connection->continued ||
        !http_field_is(&connection->request, buffer_data(&connection->input), "expect",
                       "100-continue"))
        return;
    connection->continued = true;
    tcp_write(connection->watch.fd, go_on, sizeof go_on - 1);
}

static void refuse_malformed(struct connection *connection)
{
    refuse(connection, HTTP_STATUS_BAD_REQUEST, "not-http",
           "This is not a well-formed HTTP/1 request. TLS and other protocols need a service in "
           "constant mode.");
}

static void take_headed(struct connection *connection)
{
    struct origin asked;

    if (wants_stream(connection))
        refuse(connection, HTTP_STATUS_NOT_IMPLEMENTED, "needs-constant-mode",
               "WebSocket, event streams and CONNECT need a service in constant mode.");
    else if (!origin_of_request(&asked, &connection->request, buffer_data(&connection->input)))
        refuse_malformed(connection);
    else if (!door_admits(&connection->proxy->door, asked.host))
        refuse(connection, HTTP_STATUS_MISDIRECTED_REQUEST, "foreign-host",
               "This request is for another host. Use an address that gpace connect printed when "
               "it started.");
    else if (connection->request.done)
        ask(connection);
    else
        invite_body(connection);
}

static void parse_input(struct connection *connection)
{
    struct http *request = &connection->request;

    if (connection->input.size == request->size)
        return;
    http_feed(request, buffer_data(&connection->input) + request->size,
              connection->input.size - request->size);
    connection->is_head = request->head_done && request->parser.method == HTTP_HEAD;
    if (too_large(connection))
        refuse_with(connection, VERDICT_REQUEST_TOO_LARGE);
    else if (request->failed)
        refuse_malformed(connection);
    else if (request->head_done)
        take_headed(connection);
}

static void await_request(struct connection *connection)
{
    http_init(&connection->request, HTTP_REQUEST);
    connection->continued = false;
    enter(connection, PHASE_READING);
    parse_input(connection);
}

static void read_some(struct connection *connection)
{
    struct buffer *input = &connection->input;
    ssize_t size = tcp_read(connection->watch.fd, buffer_reserve(input, READ_SIZE), READ_SIZE);

    if (size < 0) {
        hang_up(connection);
    } else if (connection->phase == PHASE_READING) {
        input->size += (size_t)size;
        parse_input(connection);
    }
}

static void await_next_piece(struct connection *connection)
{
    struct fetch *piece = connection->fetch;

    connection->fetch = NULL;
    enter(connection, PHASE_CALLING);
    video_read_on(&connection->proxy->clock, piece, clock_now());
}

static void write_some(struct connection *connection)
{
    ssize_t size = tcp_write(connection->watch.fd, connection->unwritten,
                             MIN(connection->unwritten_size, WRITE_SIZE));

    if (size < 0) {
        hang_up(connection);
        return;
    }
    connection->unwritten += size;
    connection->unwritten_size -= (size_t)size;
    if (connection->unwritten_size)
        return;
    if (connection->fetch && connection->fetch->rest) {
        await_next_piece(connection);
        return;
    }
    forget_response(connection);
    if (connection->keep_alive) {
        await_request(connection);
        return;
    }
    shutdown(connection->watch.fd, SHUT_WR);
    enter(connection, PHASE_DRAINING);
}

/* The connection stays until its answer comes, because the reader may still be listening. */
static void notice_leaving(struct connection *connection)
{
    video_reader_left(&connection->proxy->clock, connection);
    loop_want(connection->proxy->loop, &connection->watch, 0);
}

static void ready(struct watch *watch)
{
    struct connection *connection = CONTAINER_OF(watch, struct connection, watch);

    if (connection->phase == PHASE_WRITING)
        write_some(connection);
    else if (connection->phase == PHASE_CALLING)
        notice_leaving(connection);
    else
        read_some(connection);
}

void proxy_accept(struct proxy *proxy, int fd)
{
    struct connection *connection = NEW(struct connection);

    connection->proxy = proxy;
    connection->watch = (struct watch){.fd = fd, .ready = ready};
    LIST_INSERT_HEAD(&proxy->connections, connection, link);
    proxy->count++;
    await_request(connection);
}

static void read_head(struct http *response, const struct call *call, bool answers_head)
{
    http_init(response, HTTP_RESPONSE);
    response->answers_head = answers_head;
    if (call->body_size)
        http_feed(response, call->body, MIN(call->body_size, HTTP_HEAD_MAX));
}

/* Whether the part that arrived of a response that was too large puts the blame on its head. */
static bool head_overran(const struct http *response, const struct call *call)
{
    size_t room = call->response.capacity;

    if (response->failed || response->stated_length > room)
        return false;
    return response->head_size > USUAL_HEAD_SIZE ||
           (!response->head_done && call->body_size + RESPONSE_PREFIX_SIZE == room);
}

static void refuse_head(struct connection *connection, const struct http *response)
{
    char text[320];

    snprintf(text, sizeof text,
             "The response does not fit its schedule, and its head alone has %s%zu bytes. The "
             "server must send smaller fields, such as cookies, or the service needs schedules "
             "with a larger header_bytes. If header_bytes covers this head, the body has grown.",
             response->head_done ? "" : "over ", response->head_size);
    refuse(connection, HTTP_STATUS_BAD_GATEWAY, "head-too-large", text);
}

static void answer(struct fetch *fetch)
{
    struct connection *connection = fetch->reader;
    const struct call *call = &fetch->call;
    struct http response;

    connection->fetch = fetch;
    read_head(&response, call, connection->is_head);
    connection->keep_alive &= response.keep_alive && !fetch->verbatim;
    if (call->verdict == VERDICT_OK)
        respond(connection, call->body, call->body_size);
    else if (call->verdict == VERDICT_TOO_LARGE && head_overran(&response, call))
        refuse_head(connection, &response);
    else
        refuse_with(connection, call->verdict);
}

static void send_fetch(struct client *client, struct fetch *fetch, nanos now)
{
    const struct request *request = &fetch->request;
    struct call *call = &fetch->call;

    call->owner = fetch;
    if (!fetch->sid)
        client_call(client, call, request->hashes, request->message, request->size, now);
    else if (request->size && request->size + REQUEST_PREFIX_SIZE <= client->terms.request_bytes)
        client_cover_with(client, call, fetch->sid, request->hashes, request->message,
                          request->size, now);
    else
        client_cover(client, call, fetch->sid, now);
}

void proxy_call_done(struct proxy *proxy, struct call *call)
{
    struct fetch *fetch = call->owner;
    struct http response;

    if (fetch->sid && call->verdict == VERDICT_OK) {
        read_head(&response, call, false);
        fetch->refused = response.parser.status_code >= HTTP_STATUS_BAD_REQUEST;
    }
    video_arrived(&proxy->clock, fetch, clock_now());
}

void proxy_send_due(struct proxy *proxy)
{
    nanos now = clock_now();

    for (struct fetch *fetch; (fetch = video_take_due(&proxy->clock, now));)
        send_fetch(proxy->client, fetch, now);
}

void proxy_answer(struct proxy *proxy)
{
    for (struct fetch *fetch; (fetch = video_take_answer(&proxy->clock));)
        answer(fetch);
}

void proxy_close(struct proxy *proxy)
{
    video_free(&proxy->clock);
    for (struct connection *each = LIST_FIRST(&proxy->connections), *next; each; each = next) {
        next = LIST_NEXT(each, link);
        hang_up(each);
    }
}
