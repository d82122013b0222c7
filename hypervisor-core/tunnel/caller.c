#include "tunnel/caller.h"

/* A tunnel ends when one of these runs out. Each counts datagrams, never payload. */
#define PENDING_TIMEOUT (15 * SECOND) /* since its knock */
#define STALL_TIMEOUT (75 * SECOND)   /* since a cell in flight was last acknowledged */
#define IDLE_TIMEOUT (120 * SECOND)   /* since its last datagram, with no schedule running */

enum {
    /* Tunnels that have been welcomed and have yet to speak. A replayed knock makes one. */
    PENDING_MAX = 1024,
    LIVE_MAX = 65536,
};

void caller_free(struct caller *caller)
{
    if (!caller)
        return;
    tunnel_free(&caller->tunnel);
    ranges_free(&caller->opened);
    secret_free(caller, sizeof *caller);
}

static struct exchange *open_exchange(struct caller *caller, const struct arrival *arrival)
{
    if (caller->exchange_count == HOST_EXCHANGES_MAX)
        return NULL;
    struct exchange *exchange = exchange_open(caller->service, &caller->tunnel, &caller->timer,
                                              caller->holder, &caller->terms, arrival);

    if (!exchange)
        return NULL;
    if (!caller->first_id)
        caller->first_id = exchange->entry.key;
    exchange->client = caller->first_id;
    TAILQ_INSERT_HEAD(&caller->exchanges, exchange, sibling);
    caller->exchange_count++;
    return exchange;
}

static void close_exchange(struct caller *caller, struct exchange *exchange)
{
    TAILQ_REMOVE(&caller->exchanges, exchange, sibling);
    caller->exchange_count--;
    exchange_close(exchange);
}

void caller_end(struct caller *caller)
{
    struct service *service = caller->service;

    for (struct exchange *exchange = TAILQ_FIRST(&caller->exchanges), *next; exchange;
         exchange = next) {
        next = TAILQ_NEXT(exchange, sibling);
        close_exchange(caller, exchange);
    }
    if (caller->live) {
        TAILQ_REMOVE(&service->live, caller, link);
        service->live_count--;
        caller->holder->live--;
    } else {
        TAILQ_REMOVE(&service->pending, caller, link);
        service->pending_count--;
        caller->holder->pending--;
    }
    admission_review_holder(&service->admission, caller->holder);
    timers_cancel(&service->timers, &caller->timer);
    table_remove(&service->server->callers, &caller->entry);
    caller_free(caller);
}

static nanos expiry(const struct caller *caller)
{
    const struct tunnel *tunnel = &caller->tunnel;

    if (tunnel_exhausted(tunnel))
        return 0;
    if (!caller->live)
        return tunnel->heard + PENDING_TIMEOUT;
    if (tunnel->recovery.congestion.in_flight)
        return tunnel->recovery.progress + STALL_TIMEOUT;
    return TAILQ_EMPTY(&tunnel->sending) ? tunnel->heard + IDLE_TIMEOUT : NEVER;
}

static nanos deadline(const struct caller *caller)
{
    return earlier(tunnel_deadline(&caller->tunnel), expiry(caller));
}

void caller_reschedule(struct caller *caller)
{
    struct timers *timers = &caller->service->timers;

    /* Setting a timer anew would put a busy caller behind the others that are due. */
    if (caller->exchange_count)
        timers_hasten(timers, &caller->timer, deadline(caller));
    else
        timers_set(timers, &caller->timer, deadline(caller));
}

/* A key with too many tunnels that have yet to speak loses its own oldest, and no other key's. */
static void make_room(struct service *service, const struct holder *holder)
{
    struct caller *oldest = TAILQ_FIRST(&service->pending);
    bool has_too_many = holder->pending > 1 &&
                        !is_fair_share(holder->pending, 0, service->pending_count, PENDING_MAX);

    while (has_too_many && oldest->holder != holder)
        oldest = TAILQ_NEXT(oldest, link);
    if (has_too_many || service->pending_count > PENDING_MAX)
        caller_end(oldest);
}

bool caller_join(struct caller *caller)
{
    struct service *service = caller->service;
    uint64_t key = load_le(caller->key.id, 8) ^ load_le(caller->key.id + 8, 8);
    struct holder *holder = admission_holder(&service->admission, key);

    if (!is_fair_share(holder->live, 1, service->live_count, LIVE_MAX)) {
        admission_review_holder(&service->admission, holder);
        return false;
    }
    caller->holder = holder;
    TAILQ_INSERT_TAIL(&service->pending, caller, link);
    service->pending_count++;
    holder->pending++;
    table_add(&service->server->callers, &caller->entry);
    caller_reschedule(caller);
    make_room(service, holder);
    return true;
}

/* A client answers its welcome at once, so `rtt` is the time since that left. */
static void go_live(struct caller *caller, nanos rtt, nanos now)
{
    struct service *service = caller->service;
    struct tunnel *tunnel = &caller->tunnel;

    TAILQ_REMOVE(&service->pending, caller, link);
    TAILQ_INSERT_TAIL(&service->live, caller, link);
    service->pending_count--;
    service->live_count++;
    caller->holder->pending--;
    caller->holder->live++;
    caller->live = true;
    recovery_guess(&tunnel->recovery, rtt);
    congestion_resume(
        &tunnel->recovery.congestion,
        paths_recall(&service->paths, caller->holder->entry.key, &tunnel->path.peer, now));
}

static enum intake take_cell(struct caller *caller, const struct arrival *arrival)
{
    uint32_t number = arrival->cell.exchange;
    struct exchange *exchange;

    if (number == EXCHANGE_PING)
        return INTAKE_NEW;
    TAILQ_FOREACH (exchange, &caller->exchanges, sibling)
        if (exchange->number == number)
            return exchange_accept(exchange, arrival);
    if (ranges_has(&caller->opened, number))
        return INTAKE_REPEAT;
    exchange = open_exchange(caller, arrival);
    if (!exchange)
        return INTAKE_REFUSED;
    ranges_add(&caller->opened, number, 0);
    ranges_trim(&caller->opened, HOST_EXCHANGES_MAX);
    return exchange_accept(exchange, arrival);
}

static void close_finished(struct caller *caller, nanos now)
{
    for (struct outbound *response; (response = tunnel_take_finished(&caller->tunnel));) {
        struct exchange *exchange = CONTAINER_OF(response, struct exchange, response);

        /* A session's two directions end apart. It is freed with its tunnel. */
        if (exchange->request.is_stream && !inbound_complete(&exchange->request))
            continue;
        close_exchange(caller, exchange);
        paths_note(&caller->service->paths, caller->holder->entry.key, &caller->tunnel.path.peer,
                   congestion_estimate(&caller->tunnel.recovery.congestion), now);
        exchanges_admit(caller->service, now);
    }
}

bool caller_receive(struct caller *caller, const struct header *header,
                    const struct datagram *datagram, nanos now)
{
    nanos last_heard = caller->tunnel.heard;
    struct arrival arrival;

    if (!caller->live && header->type != TYPE_CELL)
        return false;
    enum opened opened = tunnel_open(&caller->tunnel, header, datagram, now, &arrival);

    if (opened == OPENED_NOTHING)
        return false;
    if (!caller->live)
        go_live(caller, now - last_heard - WELCOME_DELAY, now);
    if (opened == OPENED_CELL)
        tunnel_settle(&caller->tunnel, &arrival, take_cell(caller, &arrival), now);
    close_finished(caller, now);
    caller_reschedule(caller);
    return true;
}

void caller_fill(struct caller *caller, struct batch *batch)
{
    struct service *service = caller->service;

    if (expiry(caller) <= batch->release) {
        caller_end(caller);
        return;
    }
    tunnel_fill(&caller->tunnel, batch);
    timers_set(&service->timers, &caller->timer, later(deadline(caller), batch->release));
}
