#include "tunnel/caller.h"

/* A tunnel ends when one of these runs out. Each counts datagrams, never payload. */
#define PENDING_TIMEOUT (15 * SECOND) /* since its knock */
#define STALL_TIMEOUT (75 * SECOND)   /* since a cell in flight was last acknowledged */
#define IDLE_TIMEOUT (120 * SECOND)   /* since its last datagram, with no schedule running */

enum {
    /* Tunnels that have been welcomed and have yet to speak. A replayed knock makes one. Key
     * holders may have this many, and so may public readers. */
    PENDING_MAX = 1024,
    LIVE_MAX = 65536,
    PUBLIC_LIVE_MAX = LIVE_MAX / 2,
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
    struct carrier carrier = {&caller->tunnel, &caller->timer, caller->holder,
                              caller->is_public ? &caller->quota : NULL};
    struct exchange *exchange = exchange_open(caller->service, &carrier, &caller->terms, arrival);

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
    struct holder *holder = caller->holder;

    for (struct exchange *exchange = TAILQ_FIRST(&caller->exchanges), *next; exchange;
         exchange = next) {
        next = TAILQ_NEXT(exchange, sibling);
        close_exchange(caller, exchange);
    }
    if (caller->live) {
        TAILQ_REMOVE(&service->live, caller, link);
        holder->admission->has.live--;
        holder->has.live--;
    } else {
        TAILQ_REMOVE(&service->pending, caller, link);
        holder->admission->has.pending--;
        holder->has.pending--;
    }
    rota_cancel(&service->rota, &holder->callers, &caller->timer);
    admission_review_holder(holder->admission, holder);
    table_remove(&service->server->callers, &caller->entry);
    caller_free(caller);
}

static nanos silence_expiry(const struct caller *caller)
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

static nanos progress_expiry(const struct caller *caller)
{
    const struct exchange *exchange;
    nanos overdue_at = NEVER;

    TAILQ_FOREACH (exchange, &caller->exchanges, sibling)
        overdue_at = earlier(overdue_at, exchange->overdue_at);
    return later(overdue_at, caller->progress.paid_until);
}

static nanos expiry(const struct caller *caller)
{
    return earlier(silence_expiry(caller), caller->is_public ? progress_expiry(caller) : NEVER);
}

static nanos deadline(const struct caller *caller)
{
    return earlier(tunnel_deadline(&caller->tunnel), expiry(caller));
}

void caller_reschedule(struct caller *caller)
{
    struct rota *rota = &caller->service->rota;

    /* Setting a timer anew would put a busy caller behind the others that are due. */
    if (caller->exchange_count)
        rota_hasten(rota, &caller->holder->callers, &caller->timer, deadline(caller));
    else
        rota_set(rota, &caller->holder->callers, &caller->timer, deadline(caller));
}

/* A holder with too many tunnels that have yet to speak loses its own oldest, and no other's. A
 * public reader never pushes out a key holder. */
static void make_room(struct service *service, const struct holder *holder)
{
    struct caller *oldest = TAILQ_FIRST(&service->pending);
    size_t pending = holder->admission->has.pending;
    bool has_too_many =
        holder->has.pending > 1 && !is_fair_share(holder->has.pending, 0, pending, PENDING_MAX);

    if (!has_too_many && pending <= PENDING_MAX)
        return;
    while (has_too_many ? oldest->holder != holder : oldest->holder->admission != holder->admission)
        oldest = TAILQ_NEXT(oldest, link);
    caller_end(oldest);
}

static uint64_t key_number(const struct caller *caller)
{
    return load_le(caller->key.id, 8) ^ load_le(caller->key.id + 8, 8);
}

/* A gateway's address stands for many paths, which its hints tell apart. */
static uint64_t path_number(const struct caller *caller)
{
    return key_number(caller) ^ caller->hint;
}

static bool has_room_for_tunnel(const struct service *service, const struct holder *holder)
{
    const struct admission *admission = holder->admission;

    return is_fair_share(holder->has.live, 1, service_live_count(service), LIVE_MAX) &&
           (!admission->is_public ||
            is_fair_share(holder->has.live, 1, admission->has.live, PUBLIC_LIVE_MAX));
}

bool caller_join(struct caller *caller)
{
    struct service *service = caller->service;
    struct holder *holder = caller->is_public
                                ? admission_holder(&service->public_admission, caller->hint)
                                : admission_holder(&service->admission, key_number(caller));

    if (!has_room_for_tunnel(service, holder)) {
        admission_review_holder(holder->admission, holder);
        return false;
    }
    caller->holder = holder;
    TAILQ_INSERT_TAIL(&service->pending, caller, link);
    holder->admission->has.pending++;
    holder->has.pending++;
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
    struct holder *holder = caller->holder;

    TAILQ_REMOVE(&service->pending, caller, link);
    TAILQ_INSERT_TAIL(&service->live, caller, link);
    holder->admission->has.pending--;
    holder->admission->has.live++;
    holder->has.pending--;
    holder->has.live++;
    caller->live = true;
    tunnel->recovery.congestion.is_browser = caller->is_public;
    recovery_guess(&tunnel->recovery, rtt);
    congestion_resume(&tunnel->recovery.congestion,
                      paths_recall(&service->paths, path_number(caller), &tunnel->path.peer, now));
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
        paths_note(&caller->service->paths, path_number(caller), &caller->tunnel.path.peer,
                   congestion_estimate(&caller->tunnel.recovery.congestion), now);
        exchanges_admit(caller->service, now);
    }
}

/* A gateway counts a public reader's bytes on the socket that carried its stamped knock. Anywhere
 * else the reader would be out of the gateway's sight. */
static bool may_speak_from(const struct caller *caller, const struct peer *peer)
{
    return !caller->is_public || peer_equal(peer, &caller->tunnel.path.peer) ||
           peer_equal(peer, &caller->knocked.peer);
}

/* A reader that has moved behind its gateway is on a new path, although the address is the same. */
static void follow_hint(struct caller *caller)
{
    struct recovery *recovery = &caller->tunnel.recovery;

    if (caller->hint == caller->knocked.hint ||
        !peer_equal(&caller->tunnel.path.peer, &caller->knocked.peer))
        return;
    caller->hint = caller->knocked.hint;
    congestion_restart(&recovery->congestion, recovery->rtt.smoothed);
}

bool caller_receive(struct caller *caller, const struct header *header,
                    const struct datagram *datagram, nanos now)
{
    nanos last_heard = caller->tunnel.heard;
    struct arrival arrival;

    if ((!caller->live && header->type != TYPE_CELL) || !may_speak_from(caller, &datagram->peer))
        return false;
    enum opened opened = tunnel_open(&caller->tunnel, header, datagram, now, &arrival);

    if (opened == OPENED_NOTHING)
        return false;
    if (!caller->live)
        go_live(caller, now - last_heard - WELCOME_DELAY, now);
    if (opened == OPENED_CELL)
        tunnel_settle(&caller->tunnel, &arrival, take_cell(caller, &arrival), now);
    follow_hint(caller);
    progress_note(&caller->progress, caller->tunnel.recovery.congestion.gauge.delivered,
                  caller->tunnel.cell_size, now);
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
    rota_served(&service->rota, &caller->holder->callers, &caller->timer, deadline(caller),
                batch->release);
}
