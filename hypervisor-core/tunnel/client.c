#include "tunnel/client.h"

#define PATIENCE SECOND
#define IDLE_TIMEOUT (60 * SECOND)
/* How long a tunnel outlives its session, in case the host resends cells whose acknowledgements
 * were lost. */
#define LINGER (250 * MILLISECOND)

static bool is_session(const struct client *client)
{
    return client->tunnels && client->terms.mode == MODE_CONSTANT;
}

static bool is_renewing(const struct client *client)
{
    return client->outdated && !client->running_count;
}

bool client_knows_terms(const struct client *client)
{
    return client->tunnels && !is_renewing(client);
}

static void start_knocking(struct client *client, nanos now)
{
    const struct client_options *options = &client->options;
    struct knock knock = {
        .previous = client->connected && !is_renewing(client) ? client->tunnel.index : 0,
        .window = options->window,
        .lot = client->lot,
        .duration_s = is_session(client)
                          ? (uint32_t)later(howmany(client->session_end - now, SECOND), 1)
                          : options->duration_s,
    };

    knocker_start(&client->knocker, &options->credentials, options->suite, &knock, now);
    client->knocks++;
}

/* Calls. */

static void finish(struct client *client, struct call_list *from, struct call *call,
                   enum verdict verdict)
{
    TAILQ_REMOVE(from, call, link);
    TAILQ_INSERT_TAIL(&client->done, call, link);
    client->running_count -= from == &client->running;
    call->verdict = verdict;
}

static void read_response(struct client *client, struct call *call)
{
    const struct inbound *response = &call->response;
    size_t size = (size_t)inbound_size(response);

    if (response->verdict == VERDICT_NO_ROOM || size < RESPONSE_PREFIX_SIZE)
        return;
    call->next_sid = load_le(response->data, 8);
    call->period_us = load32(response->data + RESPONSE_PERIOD_AT);
    client->outdated |= load32(response->data + RESPONSE_DIGEST_AT) != client->terms.digest;
    call->body = response->data + RESPONSE_PREFIX_SIZE;
    call->body_size = size - RESPONSE_PREFIX_SIZE;
}

static void fail_all(struct client *client, struct call_list *calls, enum verdict verdict)
{
    while (!TAILQ_EMPTY(calls))
        finish(client, calls, TAILQ_FIRST(calls), verdict);
}

static bool is_busy(const struct client *client)
{
    return client->running_count || !TAILQ_EMPTY(&client->tunnel.sending) ||
           (is_session(client) && !inbound_complete(&client->in));
}

static void send_message(struct client *client, uint32_t exchange, uint32_t cells,
                         const uint8_t *data, size_t size, nanos anchor)
{
    struct run run = {.count = cells};
    struct outbound *message = NEW(struct outbound);

    if (!is_busy(client))
        client->busy_since = anchor;
    outbound_init(message, exchange, cells * tunnel_room(&client->tunnel));
    outbound_write(message, data, size);
    outbound_end(message, VERDICT_OK);
    outbound_schedule(message, &(struct schedule){.runs = &run, .run_count = 1, .cells = run.count},
                      anchor);
    tunnel_send(&client->tunnel, message);
}

static void ping(struct client *client, nanos now)
{
    send_message(client, EXCHANGE_PING, 1, (const uint8_t *)"", 0, now);
}

/* A busy client would never be free to move, so new calls wait for the running ones. They do not
 * wait for one that has already taken long, such as a download. */
static nanos held_until(const struct client *client)
{
    return client->is_moving && client->running_count
               ? TAILQ_FIRST(&client->running)->anchor + MOVE_PATIENCE
               : 0;
}

static bool holds_calls(const struct client *client)
{
    return held_until(client) && !TAILQ_EMPTY(&client->waiting) &&
           client->running_count < CLIENT_EXCHANGES_MAX;
}

static void start_calls(struct client *client, nanos now)
{
    struct call *call;

    while (client->connected && !is_renewing(client) && now >= held_until(client) &&
           client->running_count < CLIENT_EXCHANGES_MAX && (call = TAILQ_FIRST(&client->waiting))) {
        uint32_t room = client_room(client, call->has_body);

        if (is_session(client) || call->request_size > room + REQUEST_PREFIX_SIZE) {
            finish(client, &client->waiting, call, VERDICT_REQUEST_TOO_LARGE);
            continue;
        }
        call->exchange = client->next_exchange++;
        call->anchor = on_grid(now, REQUEST_TICK);
        send_message(client, call->exchange,
                     request_cells(room, client->options.credentials.cell_size), call->request,
                     call->request_size, call->anchor);
        TAILQ_REMOVE(&client->waiting, call, link);
        TAILQ_INSERT_TAIL(&client->running, call, link);
        client->running_count++;
    }
}

static void run_watchdog(struct client *client, nanos now);

void client_call(struct client *client, struct call *call,
                 const uint8_t hashes[REQUEST_PREFIX_SIZE], const void *request, size_t size,
                 nanos now)
{
    *call = (struct call){
        .owner = call->owner,
        .has_body = call->has_body,
        .request_size = REQUEST_PREFIX_SIZE + size,
    };
    call->request = must(malloc(call->request_size));
    memcpy(call->request, hashes, REQUEST_PREFIX_SIZE);
    memcpy(call->request + REQUEST_PREFIX_SIZE, request, size);
    inbound_init(&call->response, client->options.spool);
    /* After a sleep, the call must not share the overdue end of a tunnel or of its knocks. */
    run_watchdog(client, on_grid(now, REQUEST_TICK));
    if (TAILQ_EMPTY(&client->waiting))
        client->waiting_since = on_grid(now, REQUEST_TICK);
    TAILQ_INSERT_TAIL(&client->waiting, call, link);
    start_calls(client, now);
}

void client_cover(struct client *client, struct call *call, uint64_t sid, nanos now)
{
    uint8_t hashes[REQUEST_PREFIX_SIZE] = {0};

    store_le(hashes + NAME_HASH_SIZE, 8, sid);
    client_call(client, call, hashes, "", 0, now);
}

void client_cover_with(struct client *client, struct call *call, uint64_t sid,
                       const uint8_t hashes[REQUEST_PREFIX_SIZE], const void *request, size_t size,
                       nanos now)
{
    uint8_t outer[REQUEST_PREFIX_SIZE] = {0}, *inner = must(malloc(REQUEST_PREFIX_SIZE + size));

    store_le(outer + NAME_HASH_SIZE, 8, sid);
    memcpy(inner, hashes, REQUEST_PREFIX_SIZE);
    memcpy(inner + REQUEST_PREFIX_SIZE, request, size);
    client_call(client, call, outer, inner, REQUEST_PREFIX_SIZE + size, now);
    free(inner);
}

struct call *client_take_done(struct client *client)
{
    struct call *call = TAILQ_FIRST(&client->done);

    if (call)
        TAILQ_REMOVE(&client->done, call, link);
    return call;
}

void call_free(struct call *call)
{
    free(call->request);
    call->request = NULL;
    inbound_free(&call->response);
}

/* The tunnel's life. */

static void free_finished(struct client *client)
{
    for (struct outbound *message; (message = tunnel_take_finished(&client->tunnel));) {
        if (message == &client->out)
            continue;
        outbound_free(message);
        free(message);
    }
}

static void disconnect(struct client *client)
{
    if (!client->connected)
        return;
    TAILQ_CONCAT(&client->tunnel.finished, &client->tunnel.sending, link);
    free_finished(client);
    tunnel_free(&client->tunnel);
    inbound_free(&client->in);
    outbound_free(&client->out);
    client->connected = client->outdated = client->is_moving = false;
}

/* A request is sent again only if it cannot have reached a guest: the service was started after
 * the old tunnel was made, and before the request first left. Whether its method is safe to repeat
 * is a secret, and so plays no part. The uptime was read at some time after the first knock, and
 * before the welcome. */
static void requeue_unseen(struct client *client, nanos uptime, nanos now)
{
    bool restarted = client->knocker.began - uptime > client->connected_at;

    for (struct call *call; (call = TAILQ_LAST(&client->running, call_list));) {
        if (!restarted || call->anchor < now - WELCOME_DELAY - uptime) {
            finish(client, &client->running, call, VERDICT_TUNNEL_LOST);
            continue;
        }
        TAILQ_REMOVE(&client->running, call, link);
        TAILQ_INSERT_HEAD(&client->waiting, call, link);
        client->running_count--;
    }
}

static void connect_tunnel(struct client *client, const struct noise *noise,
                           const struct welcome *terms, nanos now)
{
    struct tunnel *tunnel = &client->tunnel;

    requeue_unseen(client, terms->uptime, now);
    disconnect(client);
    tunnel_init(tunnel, terms->index, client->options.credentials.cell_size, WINDOW_MAX,
                &client->meter);
    if (client->knocker.sent == 1)
        recovery_guess(&tunnel->recovery, now - client->knocker.began - WELCOME_DELAY);
    noise_split(noise, &tunnel->sealing, &tunnel->opening);
    tunnel->window = client->options.window;
    tunnel->heard = client->connected_at = client->busy_since = now;
    client->terms = *terms;
    client->connected = true;
    client->next_exchange = EXCHANGE_FIRST;
    client->tunnels++;
    if (terms->mode == MODE_CONSTANT) {
        stream_init(&client->in, &client->out, terms, tunnel->cell_size, now);
        tunnel_send(tunnel, &client->out);
        client->session_end = now + (nanos)terms->cells * terms->spacing_ns;
    } else {
        ping(client, now);
    }
    start_calls(client, now);
}

static void take_welcome(struct client *client, const struct datagram *datagram, nanos now)
{
    struct welcome terms;
    struct noise noise;

    if (knocker_hear(&client->knocker, &client->options.credentials, datagram, &noise, &terms)) {
        knocker_stop(&client->knocker);
        if (!terms.resumed) {
            connect_tunnel(client, &noise, &terms, now);
        } else if (client->connected) {
            /* The silence may be a NAT's new port, which only a cell can show to the host. */
            client->tunnel.heard = now;
            recovery_hear(&client->tunnel.recovery);
            ping(client, now);
        }
    }
    noise_wipe(&noise);
}

static enum intake take_cell(struct client *client, const struct cell *cell, nanos now)
{
    size_t room = tunnel_room(&client->tunnel);
    struct call *call;

    if (is_session(client))
        return stream_accept(&client->in, &client->out, cell, room);
    TAILQ_FOREACH (call, &client->running, link)
        if (call->exchange == cell->exchange)
            break;
    if (!call)
        return INTAKE_REPEAT;
    enum intake intake = inbound_accept(&call->response, cell, room);

    if (inbound_complete(&call->response)) {
        /* Work on the response could delay an acknowledgement that was still held back. */
        tunnel_acknowledge(&client->tunnel, now);
        read_response(client, call);
        finish(client, &client->running, call, call->response.verdict);
        start_calls(client, now);
    }
    return intake;
}

void client_receive(struct client *client, const struct datagram *datagram)
{
    nanos now = datagram->stamp + client->options.input_delay;
    struct arrival arrival;
    struct header header;

    if (client->connected && !is_session(client) &&
        is_move_notice(datagram->data, datagram->size, client->tunnel.index))
        client->outdated = client->is_moving = true;
    if (!header_read(&header, datagram->data, datagram->size))
        return;
    if (header.type == TYPE_WELCOME) {
        take_welcome(client, datagram, now);
        return;
    }
    if (!client->connected)
        return;
    enum opened opened = tunnel_open(&client->tunnel, &header, datagram, now, &arrival);

    if (opened == OPENED_CELL)
        tunnel_settle(&client->tunnel, &arrival, take_cell(client, &arrival.cell, now), now);
    if (opened != OPENED_NOTHING && is_knocking(&client->knocker) && !is_renewing(client))
        knocker_stop(&client->knocker);
    free_finished(client);
}

void client_init(struct client *client, const struct client_options *options, nanos now)
{
    *client = (struct client){.options = *options};
    TAILQ_INIT(&client->waiting);
    TAILQ_INIT(&client->running);
    TAILQ_INIT(&client->done);
    random_bytes(&client->lot, sizeof client->lot);
    client->lot = MAX(client->lot, 1);
    start_knocking(client, now);
}

bool client_recall(struct client *client, const struct welcome *terms)
{
    if (terms->mode != MODE_EXCHANGE || !welcome_is_sound(terms))
        return false;
    knocker_stop(&client->knocker);
    client->terms = *terms;
    client->tunnels++;
    return true;
}

static bool credentials_equal(const struct credentials *a, const struct credentials *b)
{
    return secret_equal(&a->key, &b->key, sizeof a->key) && a->cell_size == b->cell_size &&
           a->is_pinned == b->is_pinned && memcmp(a->service_key, b->service_key, KEY_SIZE) == 0;
}

static bool wants_tunnel(const struct client *client)
{
    return !client->tunnels || !TAILQ_EMPTY(&client->waiting) ||
           (is_session(client) && !client->session_over);
}

void client_redial(struct client *client, const struct credentials *credentials, nanos now)
{
    bool was_knocking = is_knocking(&client->knocker) || is_renewing(client);

    knocker_stop(&client->knocker);
    if (!credentials_equal(credentials, &client->options.credentials) ||
        (!client->running_count && !is_session(client))) {
        fail_all(client, &client->running, VERDICT_TUNNEL_LOST);
        disconnect(client);
    }
    client->options.credentials = *credentials;
    if (was_knocking || client->connected || wants_tunnel(client))
        start_knocking(client, now);
}

static void give_up(struct client *client, nanos now)
{
    client_hang_up(client);
    fail_all(client, &client->running, client->knocker.obstacle);
    fail_all(client, &client->waiting, client->knocker.obstacle);
    client->session_over = is_session(client) && now >= client->session_end;
    client->waiting_since = now;
    client->failures++;
}

void client_hang_up(struct client *client)
{
    knocker_stop(&client->knocker);
    disconnect(client);
}

void client_stop(struct client *client)
{
    give_up(client, 0);
    secret_wipe(&client->options.credentials, sizeof client->options.credentials);
}

/* Whether cells have arrived that giving up would waste. */
static bool has_begun(const struct client *client)
{
    const struct call *call;

    TAILQ_FOREACH (call, &client->running, link)
        if (call->response.total)
            return true;
    return false;
}

/* When the client next knocks, gives up, or drops an idle tunnel. */
static nanos watchdog(const struct client *client)
{
    const struct tunnel *tunnel = &client->tunnel;

    if (is_knocking(&client->knocker))
        return client->knocker.began + (has_begun(client) ? OUTAGE_TIMEOUT : KNOCK_TIMEOUT);
    if (!client->connected)
        return wants_tunnel(client) ? client->waiting_since : NEVER;
    /* After a knock to move, nothing reaches the old host, which would go on resending its cells.
     */
    if (client->is_moving && is_renewing(client) && tunnel->ack_due != NEVER &&
        !tunnel_exhausted(tunnel))
        return NEVER;
    if (is_renewing(client) || tunnel_exhausted(tunnel) || client->next_exchange > UINT32_MAX / 2)
        return 0;
    if (!is_busy(client))
        return tunnel->heard + (is_session(client) ? LINGER : IDLE_TIMEOUT);
    return later(tunnel->heard, client->busy_since) + PATIENCE + 3 * tunnel->recovery.rtt.smoothed +
           (is_session(client) ? client->terms.spacing_ns : 0);
}

/* A ping alone does not keep a tunnel that has been silent for as long as an idle one lasts. */
static bool is_worth_resuming(const struct client *client, nanos now)
{
    return is_busy(client) && (client->running_count || is_session(client) ||
                               now < client->tunnel.heard + IDLE_TIMEOUT);
}

static void run_watchdog(struct client *client, nanos now)
{
    nanos due = watchdog(client);

    if (due > now)
        return;
    if (is_knocking(&client->knocker)) {
        give_up(client, now);
    } else if (!client->connected || is_renewing(client) ||
               (due && is_worth_resuming(client, now))) {
        start_knocking(client, now);
    } else {
        client->session_over = is_session(client) && !is_busy(client);
        fail_all(client, &client->running, VERDICT_TUNNEL_LOST);
        disconnect(client);
    }
}

nanos client_deadline(const struct client *client)
{
    nanos deadline =
        earlier(watchdog(client), is_knocking(&client->knocker) ? client->knocker.due : NEVER);

    if (holds_calls(client))
        deadline = earlier(deadline, held_until(client));
    return client->connected ? earlier(deadline, tunnel_deadline(&client->tunnel)) : deadline;
}

void client_fill(struct client *client, struct batch *batch)
{
    nanos now = batch->release;

    run_watchdog(client, now);
    if (holds_calls(client))
        start_calls(client, now);
    if (is_knocking(&client->knocker) && client->knocker.due <= now)
        knocker_send(&client->knocker, &client->options.credentials, batch);
    while (client->connected && !tunnel_exhausted(&client->tunnel) && !batch_full(batch) &&
           tunnel_deadline(&client->tunnel) <= now)
        tunnel_fill(&client->tunnel, batch);
}
