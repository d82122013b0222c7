#include "serve/upstream.h"

#include "serve/reply.h"
#include "sockets/tcp.h"

#include <unistd.h>

enum {
    READ_SIZE = 128 * 1024,
};

bool upstream_init(struct upstream *upstream, struct loop *loop, const char *text,
                   struct error *error)
{
    *upstream = (struct upstream){.loop = loop};
    return target_init(&upstream->target, text, error);
}

void upstream_hang_up(struct upstream *upstream)
{
    while (upstream->pool.count)
        pool_shrink(&upstream->pool);
}

/* On a Unix socket the server calls itself localhost. */
void upstream_name_site(const struct upstream *upstream, struct site *site, const char *origins)
{
    const struct target *target = &upstream->target;
    char address[ADDRESS_TEXT_MAX], machine[HOST_MAX] = "";
    bool has_host = target->host[0];
    const char *texts[SERVER_NAMES] = {has_host ? target->text : "",
                                       has_host ? address_text(&target->address, address) : "",
                                       machine};

    gethostname(machine, sizeof machine - 1);
    for (size_t i = 0; i < SERVER_NAMES; i++) {
        if (!origin_of_authority(&site->server[i], texts[i], strlen(texts[i]), false))
            site->server[i] = (struct origin){.host = "localhost"};
        site->server[i].port = has_host ? address_port(&target->address) : 80;
    }
    site_add_origins(site, origins);
}

static void end(struct errand *errand, enum verdict failure)
{
    loop_close(errand->upstream->loop, &errand->watch);
    errand->failure = failure;
    errand->ended = true;
}

/* Answers in the server's place. */
static void refuse(struct errand *errand, const char *code, const char *text)
{
    http_refusal(errand->to, HTTP_STATUS_BAD_GATEWAY, code, text, errand->forward->is_head);
    errand->has_head = true;
    end(errand, VERDICT_OK);
}

static void await_response(struct errand *errand)
{
    buffer_consume(&errand->head, errand->head.size);
    http_init(&errand->response, HTTP_RESPONSE);
    errand->response.answers_head = errand->forward->is_head;
}

/* The server may close an idle connection at any time, so only a request that is safe to repeat
 * takes one. */
static void dial(struct errand *errand, bool may_repeat)
{
    struct upstream *upstream = errand->upstream;

    loop_close(upstream->loop, &errand->watch);
    errand->watch.fd = may_repeat ? pool_take(&upstream->pool, errand->client) : -1;
    errand->may_repeat = errand->watch.fd >= 0;
    if (!errand->may_repeat) {
        /* An idle connection is closed first, because a server with few workers may have them all
         * tied to idle ones. */
        pool_shrink(&upstream->pool);
        errand->watch.fd = target_dial(&upstream->target, &errand->attempt);
    }
    errand->written = 0;
    await_response(errand);
    if (errand->watch.fd < 0)
        end(errand, VERDICT_UPSTREAM_UNREACHABLE);
    else
        loop_want(upstream->loop, &errand->watch, EPOLLOUT);
}

static void ask(struct errand *errand)
{
    buffer_consume(&errand->request, errand->request.size);
    forward_write(errand->forward, &errand->request);
    errand->attempt = (struct attempt){0};
    dial(errand, errand->forward->is_safe);
}

static void broke(struct errand *errand)
{
    if (errand->may_repeat || !errand->written)
        dial(errand, false);
    else
        end(errand, VERDICT_UPSTREAM_BROKE);
}

static void write_request(struct errand *errand)
{
    ssize_t size = tcp_write(errand->watch.fd, buffer_data(&errand->request) + errand->written,
                             errand->request.size - errand->written);

    if (size < 0 && !errand->written) {
        broke(errand);
        return;
    }
    /* A server that stops reading may still have answered. */
    errand->written += (size_t)MAX(size, 0);
    if (size < 0 || errand->written == errand->request.size)
        loop_want(errand->upstream->loop, &errand->watch, EPOLLIN);
}

/* The server may not have read all of a request's body, and some send a body where none belongs. */
static bool ended_cleanly(const struct errand *errand)
{
    return errand->response.keep_alive && errand->written == errand->request.size &&
           !errand->forward->body.size && !errand->forward->is_head &&
           !errand->response.body_skipped;
}

static void finish(struct errand *errand, bool has_surplus)
{
    struct upstream *upstream = errand->upstream;

    loop_want(upstream->loop, &errand->watch, 0);
    if (errand->client && !has_surplus && ended_cleanly(errand)) {
        pool_put(&upstream->pool, errand->client, errand->watch.fd);
        errand->watch.fd = -1;
    }
    end(errand, VERDICT_OK);
}

/* Gathers the head, dropping interim responses. Returns the bytes that it took, which may reach
 * into the body. */
static size_t gather_head(struct errand *errand, const uint8_t *data, size_t size)
{
    struct http *response = &errand->response;
    size_t taken = 0;

    while (taken < size && !response->head_done && !response->failed) {
        size_t parsed = http_feed(response, data + taken, size - taken);
        unsigned status = response->parser.status_code;

        buffer_append(&errand->head, data + taken, parsed);
        taken += parsed;
        if (status == HTTP_STATUS_SWITCHING_PROTOCOLS && response->head_done)
            response->failed = true;
        else if (status < HTTP_STATUS_OK && response->done)
            await_response(errand);
    }
    return taken;
}

/* Returns false if the reader is to get another response than this one. */
static bool pass_head(struct errand *errand)
{
    const struct http *response = &errand->response;
    const uint8_t *message = buffer_data(&errand->head);
    enum detour detour = reply_detour(response, message, errand->forward);

    if (detour == DETOUR_MOVED)
        ask(errand);
    else if (detour == DETOUR_ENDLESS)
        refuse(errand, "redirect-loop",
               "The server redirects this request to itself on https, without end. The service's "
               "origins must list that https origin, and the server must serve the site on its "
               "plain HTTP port when X-Forwarded-Proto is https.");
    if (detour != DETOUR_NONE)
        return false;
    errand->sid = reply_sid(response, message);
    reply_write_head(errand->to, response, message, errand->forward);
    buffer_append(errand->to, message + response->head_size,
                  errand->head.size - response->head_size);
    buffer_free(&errand->head);
    errand->has_head = true;
    return true;
}

static void read_head(struct errand *errand)
{
    static uint8_t data[READ_SIZE];
    const struct http *response = &errand->response;
    ssize_t size = tcp_read(errand->watch.fd, data, sizeof data);

    if (size < 0)
        broke(errand);
    if (size <= 0)
        return;
    size_t taken = gather_head(errand, data, (size_t)size);

    errand->may_repeat = false;
    if (response->head_too_large)
        refuse(errand, "head-too-large",
               "The head of the server's response has over 80 KiB or over 256 fields. The server "
               "must send a smaller one.");
    else if (response->failed)
        end(errand, VERDICT_UPSTREAM_BROKE);
    else if (response->head_done && pass_head(errand) && response->done)
        finish(errand, taken < (size_t)size);
}

static void read_body(struct errand *errand)
{
    uint8_t *data = buffer_reserve(errand->to, READ_SIZE);
    ssize_t size = tcp_read(errand->watch.fd, data, READ_SIZE);

    if (size == 0)
        return;
    size_t taken =
        size == TCP_FAILED ? 0 : http_feed(&errand->response, data, (size_t)MAX(size, 0));

    errand->to->size += taken;
    if (size == TCP_FAILED || errand->response.failed)
        end(errand, VERDICT_UPSTREAM_BROKE);
    else if (errand->response.done)
        finish(errand, (ssize_t)taken < size);
}

static void ready(struct watch *watch)
{
    struct errand *errand = CONTAINER_OF(watch, struct errand, watch);

    if (watch->events & EPOLLOUT)
        write_request(errand);
    else if (errand->has_head)
        read_body(errand);
    else
        read_head(errand);
    if (errand->has_head || errand->ended)
        errand->listener.changed(errand->listener.owner);
}

struct errand *errand_start(struct upstream *upstream, uint64_t client, struct forward *forward,
                            struct buffer *to, struct listener listener)
{
    struct errand *errand = NEW(struct errand);

    errand->upstream = upstream;
    errand->client = client;
    errand->forward = forward;
    errand->to = to;
    errand->listener = listener;
    errand->watch = (struct watch){.fd = -1, .ready = ready};
    ask(errand);
    return errand;
}

void errand_pause(struct errand *errand, bool paused)
{
    if (errand->has_head && !errand->ended)
        loop_want(errand->upstream->loop, &errand->watch, paused ? 0 : EPOLLIN);
}

void errand_abandon(struct errand *errand)
{
    end(errand, VERDICT_OK);
}

void errand_free(struct errand *errand)
{
    if (!errand)
        return;
    loop_close(errand->upstream->loop, &errand->watch);
    buffer_free(&errand->request);
    buffer_free(&errand->head);
    free(errand);
}
