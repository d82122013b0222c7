#include "serve/relay.h"

#include "io/clock.h"

/* Of a streamed response, no more than this is held for a retry. */
#define STREAM_KEPT_MAX (2 * MIB)
/* Less is held of what has been sent and could be asked for again, so that downloads stay cheap. */
#define SAFE_SENT_KEPT_MAX (256 * KIB)
/* An answer that is still being made counts for this much more, which bounds the work that the
 * server does for readers who may never come back. */
#define UNFINISHED_BYTES (256 * KIB)

struct relay {
    struct relays *relays;
    LIST_ENTRY(relay) link;
    struct entry entry;
    bool attached;         /* to an exchange that the host has not ended */
    bool has_gap;          /* bytes that were sent have been let go, so it cannot be sent again */
    struct answer *answer; /* NULL once the response is complete */
    struct outlet outlet;
    struct claim claim;
};

static void detach(struct relay *relay)
{
    if (relay->attached)
        table_remove(&relay->relays->by_id, &relay->entry);
    relay->attached = false;
    outlet_rewind(&relay->relays->outlets, &relay->outlet);
    late_unshelve(&relay->relays->late, &relay->claim);
}

static void attach(struct relay *relay, uint64_t id)
{
    detach(relay);
    relay->entry.key = relay->outlet.id = id;
    table_add(&relay->relays->by_id, &relay->entry);
    relay->attached = true;
}

static void relay_free(struct relay *relay)
{
    detach(relay);
    late_forget(&relay->relays->late, &relay->claim);
    LIST_REMOVE(relay, link);
    answer_free(relay->answer);
    buffer_free(&relay->outlet.response);
    free(relay);
}

/* Lets the answer go. If the server must not be asked again, a notice takes the answer's place.
 * Returns false if the relay has been freed. */
static bool give_up(struct relay *relay)
{
    struct outlet *outlet = &relay->outlet;

    if (relay->claim.shelf != SHELF_UNSAFE) {
        relay_free(relay);
        return false;
    }
    late_unshelve(&relay->relays->late, &relay->claim);
    answer_free(relay->answer);
    buffer_free(&outlet->response);
    http_refusal(&outlet->response, HTTP_STATUS_BAD_GATEWAY, "answer-lost",
                 "The server may have carried out this request, but its late answer could not be "
                 "kept. Check whether it took effect before you send it again.",
                 false);
    outlet->complete = true;
    outlet->failure = VERDICT_OK;
    relay->answer = NULL;
    relay->has_gap = false;
    relay->claim.shelf = SHELF_LOST;
    late_shelve(&relay->relays->late, &relay->claim, 0, clock_now());
    return true;
}

static void let_sent_bytes_go(struct relay *relay)
{
    struct outlet *outlet = &relay->outlet;
    size_t most = relay->claim.shelf == SHELF_SAFE ? SAFE_SENT_KEPT_MAX : STREAM_KEPT_MAX;

    if (relay->claim.filed && !relay->has_gap &&
        MAX(outlet->response.size, answer_stated_length(relay->answer)) <= most)
        return;
    relay->has_gap |= outlet->sent > 0;
    buffer_consume(&outlet->response, outlet->sent);
    outlet->sent = 0;
}

/* Does what can be done for the relay now. May free it. */
static void advance(void *owner)
{
    struct relay *relay = owner;
    struct outlet *outlet = &relay->outlet;

    if (outlet->complete && relay->answer) {
        /* Its time on the shelf starts again, now that there is something to collect. */
        late_unshelve(&relay->relays->late, &relay->claim);
        answer_free(relay->answer);
        relay->answer = NULL;
    }
    if (relay->attached)
        outlet_flush(&relay->relays->outlets, outlet);
    if (relay->answer) {
        let_sent_bytes_go(relay);
        answer_pause(relay->answer,
                     relay->attached ? outlet->stalled : outlet->response.size > STREAM_KEPT_MAX);
    }
    if (relay->attached && !outlet->closed)
        return;
    /* A response that was sent whole is kept too, because the host may yet find it too slow. */
    if (!relay->claim.filed)
        relay_free(relay);
    else if (relay->has_gap)
        give_up(relay);
    else
        late_shelve(&relay->relays->late, &relay->claim,
                    outlet->response.size + (relay->answer ? UNFINISHED_BYTES : 0), clock_now());
}

/* The relay of an earlier request that this one repeats, or NULL. A retry may come before the host
 * has ended the earlier exchange. */
static struct relay *find_earlier(struct relays *relays, struct claim *claim,
                                  const struct forward *request)
{
    struct claim *found = late_match(&relays->late, claim, request);
    struct relay *relay = found ? CONTAINER_OF(found, struct relay, claim) : NULL;

    return relay && (!relay->has_gap || give_up(relay)) ? relay : NULL;
}

void relays_request(struct relays *relays, const struct event *request)
{
    struct answer *answer = answer_new(relays->workshop.upstream, request);
    bool has_token = answer->request.view != VIEW_UNSTATED;
    struct claim claim = {0};
    struct relay *relay = has_token ? find_earlier(relays, &claim, &answer->request) : NULL;

    if (relay) {
        answer_free(answer);
    } else {
        relay = NEW(struct relay);
        *relay = (struct relay){.relays = relays, .answer = answer, .claim = claim};
        LIST_INSERT_HEAD(&relays->all, relay, link);
        if (has_token)
            late_file(&relays->late, &relay->claim);
        answer_start(answer, &relays->shells, request, &relay->outlet,
                     (struct listener){advance, relay});
    }
    attach(relay, request->id);
    advance(relay);
}

/* What the server must not run twice is kept after any failure, since a retry can fail too. */
static void end_exchange(struct relay *relay, enum verdict verdict)
{
    if (verdict == VERDICT_OK ||
        (verdict != VERDICT_TOO_SLOW && relay->claim.shelf == SHELF_SAFE)) {
        relay_free(relay);
        return;
    }
    detach(relay);
    advance(relay);
}

void relays_cancel(struct relays *relays, const struct event *cancel)
{
    struct entry *entry = table_find(&relays->by_id, cancel->id);

    /* A host that gives no verdict cancels only the exchanges that have failed. */
    if (entry)
        end_exchange(CONTAINER_OF(entry, struct relay, entry),
                     cancel->size ? cancel->data[0] : VERDICT_TUNNEL_LOST);
}

void relays_cancel_all(struct relays *relays)
{
    for (struct relay *relay = LIST_FIRST(&relays->all), *next; relay; relay = next) {
        next = LIST_NEXT(relay, link);
        if (relay->attached)
            end_exchange(relay, VERDICT_TUNNEL_LOST);
    }
}

nanos relays_tend(struct relays *relays)
{
    nanos now = clock_now();
    struct claim *claim;

    for (struct outlet *outlet; (outlet = outlets_next(&relays->outlets));)
        advance(CONTAINER_OF(outlet, struct relay, outlet));
    while ((claim = late_surplus(&relays->late)))
        give_up(CONTAINER_OF(claim, struct relay, claim));
    while ((claim = late_oldest(&relays->late)) && claim->expiry <= now)
        give_up(CONTAINER_OF(claim, struct relay, claim));
    workshop_tend(&relays->workshop);
    return claim ? claim->expiry : NEVER;
}

void relays_init(struct relays *relays, struct upstream *upstream, struct port *port)
{
    *relays = (struct relays){0};
    outlets_init(&relays->outlets, port);
    late_init(&relays->late);
    workshop_init(&relays->workshop, upstream);
    shells_init(&relays->shells, &relays->workshop);
}

void relays_close(struct relays *relays)
{
    for (struct relay *relay = LIST_FIRST(&relays->all), *next; relay; relay = next) {
        next = LIST_NEXT(relay, link);
        relay_free(relay);
    }
    table_free(&relays->by_id);
    table_free(&relays->late.by_key);
    shells_close(&relays->shells);
    workshop_close(&relays->workshop);
}
