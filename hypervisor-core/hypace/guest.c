#include "hypace/guest.h"

#include "hypace/delivery.h"
#include "ring/bell.h"

enum {
    /* What a record costs of the budget beyond its bytes, so that empty ones are not free. */
    RECORD_COST = 512,
    /* What a probe may copy of the records that an idle guest has left in the ring. */
    PROBE_BUDGET = 4096,
    /* The client number under which the guest gets crawls. Tunnels have large random numbers, so
     * none shares it. */
    CRAWLER = 1,
};

/* A guest that leaves its requests unread for this long is reported as absent, not as slow. */
#define ABSENCE SECOND

void guest_init(struct guest *guest, struct service *service)
{
    *guest = (struct guest){.service = service};
    TAILQ_INIT(&guest->crawls);
}

static void end_crawl(struct guest *guest, struct crawl *crawl, enum verdict verdict)
{
    TAILQ_REMOVE(&guest->crawls, crawl, link);
    if (crawl->handed)
        service_note_ending(guest->service, crawl->id, verdict);
    crawl->verdict = verdict;
    sem_post(&crawl->done);
}

static void next_generation(struct guest *guest)
{
    guest->generation++;
    guest->answers_probes = false;
    guest->probe_end = 0;
    guest->probed = 0;
}

void guest_attach(struct guest *guest, void *memory, size_t size)
{
    while (!TAILQ_EMPTY(&guest->crawls))
        end_crawl(guest, TAILQ_FIRST(&guest->crawls), VERDICT_NO_GUEST);
    next_generation(guest);
    guest->ring = (struct ring){0};
    guest->service->has_guest = guest->reset_owed = memory != NULL;
    if (!memory)
        return;
    ring_open_host(&guest->ring, memory, size);
    guest->boots = atomic_load(&guest->ring.header->guest_boots);
    guest_exchange(guest, 0, 0);
}

bool guest_seen(const struct guest *guest)
{
    return guest->ring.header && atomic_load(&guest->ring.header->guest_boots) != 0;
}

void guest_crawl(struct guest *guest, struct crawl *crawl, nanos now)
{
    crawl->id = guest->service->next_id++;
    crawl->began = now;
    TAILQ_INSERT_TAIL(&guest->crawls, crawl, link);
    if (!guest->ring.header)
        end_crawl(guest, crawl, VERDICT_NO_GUEST);
}

bool guest_engaged(const struct guest *guest)
{
    return guest->ring.header && (guest->service->exchanges.count || !TAILQ_EMPTY(&guest->crawls));
}

/* From the guest. */

static void fault(struct guest *guest, const struct record *record)
{
    guest->service->meter.ring_faults++;
    ring_take(&guest->ring, record, NULL);
}

static enum verdict take_verdict(struct guest *guest, const struct record *record)
{
    uint8_t verdict = VERDICT_GUEST_FAILED;

    ring_take(&guest->ring, record, record->size == sizeof verdict ? &verdict : NULL);
    return verdict >= VERDICT_GUEST_FAILED && verdict <= VERDICT_UPSTREAM_BROKE
               ? verdict
               : VERDICT_GUEST_FAILED;
}

static void take_frame(struct guest *guest, struct exchange *exchange, const struct record *record)
{
    uint8_t frame[RECORD_MAX];

    ring_take(&guest->ring, record, frame);
    if (!stream_put(&exchange->response, frame, record->size))
        guest->service->meter.ring_faults++;
}

static void append(struct exchange *exchange, const uint8_t *data, size_t size)
{
    uint8_t *to = exchange_append(exchange, size);

    if (to)
        memcpy(to, data, size);
}

/* The part of an oversized response that fits is kept, so that the client can tell whether its head
 * or its body was too large. */
static void take_response(struct guest *guest, struct exchange *exchange,
                          const struct record *record)
{
    size_t room = outbound_room(&exchange->response);
    uint8_t data[RECORD_MAX];

    if (record->size <= room || exchange->response.ended) {
        ring_take(&guest->ring, record, exchange_append(exchange, record->size));
        return;
    }
    ring_take(&guest->ring, record, data);
    append(exchange, data, room);
    append(exchange, data + room, record->size - room);
}

static void take_for_exchange(struct guest *guest, struct exchange *exchange,
                              const struct record *record)
{
    uint8_t sid[sizeof(uint64_t)];

    if (exchange->request.is_stream) {
        (record->kind == RECORD_FRAME) ? take_frame(guest, exchange, record) : fault(guest, record);
    } else if (record->kind == RECORD_DATA || record->kind == RECORD_END) {
        take_response(guest, exchange, record);
        if (record->kind == RECORD_END)
            exchange_end(exchange, VERDICT_OK);
    } else if (record->kind == RECORD_FAIL) {
        exchange_end(exchange, take_verdict(guest, record));
    } else if (record->kind == RECORD_SID && record->size == sizeof sid) {
        ring_take(&guest->ring, record, sid);
        exchange_name_sid(exchange, load_le(sid, sizeof sid));
    } else {
        fault(guest, record);
    }
}

static void take_for_crawl(struct guest *guest, struct crawl *crawl, const struct record *record,
                           nanos now)
{
    uint8_t data[RECORD_MAX];

    if (record->kind == RECORD_FAIL) {
        end_crawl(guest, crawl, take_verdict(guest, record));
        return;
    }
    ring_take(&guest->ring, record, data);
    if (record->kind == RECORD_DATA || record->kind == RECORD_END)
        crawl_record(crawl, data, record->size, now);
    if (record->kind == RECORD_END)
        end_crawl(guest, crawl, VERDICT_OK);
}

static void take_record(struct guest *guest, const struct record *record, nanos now)
{
    struct exchange *exchange = service_exchange(guest->service, record->id);
    struct crawl *crawl;

    guest->answers_probes |= record->kind == RECORD_PROBE;
    if (exchange) {
        take_for_exchange(guest, exchange, record);
        return;
    }
    TAILQ_FOREACH (crawl, &guest->crawls, link) {
        if (crawl->id == record->id) {
            take_for_crawl(guest, crawl, record, now);
            return;
        }
    }
    /* The answer to a probe, or the rest of a response whose schedule has ended. */
    ring_take(&guest->ring, record, NULL);
}

/* A record is taken whole, and what it cost beyond the budget comes out of the next ones. */
static bool drain(struct guest *guest, size_t budget, size_t *left, nanos now)
{
    struct record record;
    enum peeked peeked = PEEKED_RECORD;

    while (guest->debt < budget && (peeked = ring_peek(&guest->ring, &record)) == PEEKED_RECORD) {
        take_record(guest, &record, now);
        guest->debt += RECORD_COST + record.size;
    }
    *left = budget - MIN(guest->debt, budget);
    guest->debt -= MIN(guest->debt, budget);
    guest->service->meter.ring_faults += peeked == PEEKED_FAULT;
    return peeked == PEEKED_RECORD;
}

/* To the guest. Each stops when the ring is full, or its head has reached `stop`. */

static bool hand_credit(struct guest *guest, struct exchange *session)
{
    const struct outbound *stream = &session->response;
    uint64_t limit = stream->written + outbound_room(stream);
    uint8_t credit[CREDIT_SIZE];

    if (limit == session->credited && session->credited_guest == guest->generation)
        return true;
    store_le(credit, 8, stream->written);
    store_le(credit + 8, 8, limit);
    store_le(credit + 16, 8, session->handed > 0);
    if (!ring_put(&guest->ring, RECORD_CREDIT, session->entry.key, credit, sizeof credit))
        return false;
    session->credited = limit;
    session->credited_guest = guest->generation;
    return true;
}

/* Returns whether the guest has all of the session's news. */
static bool hand_frames(struct guest *guest, struct exchange *session, uint64_t stop)
{
    uint8_t frame[FRAME_MAX];
    size_t size;

    if (!guest->boots || !hand_credit(guest, session))
        return false;
    while (guest->ring.out.own < stop && ring_room(&guest->ring) >= FRAME_MAX) {
        if (!stream_take(&session->request, frame, &size))
            return true;
        ring_put(&guest->ring, RECORD_FRAME, session->entry.key, frame, size);
        session->handed++;
    }
    return false;
}

static bool hand_exchange(struct guest *guest, struct exchange *exchange, uint64_t stop, nanos now)
{
    if (exchange->request.is_stream)
        return hand_frames(guest, exchange, stop);
    struct delivery delivery = {
        .id = exchange->entry.key,
        .client = exchange->client,
        .release = exchange->release,
        .settings = &guest->service->settings,
        .recipe = exchange->lease ? &exchange->recipe : NULL,
        .request = exchange->choice.request,
        .handed = &exchange->handed,
    };

    exchange->response.writer_absent = !guest->boots || now - guest->last_read > ABSENCE;
    return delivery_continue(&delivery, &guest->ring, stop);
}

static void hand_exchanges(struct guest *guest, uint64_t stop, nanos now)
{
    struct exchange *exchange;

    while ((exchange = TAILQ_FIRST(&guest->service->to_hand)) &&
           hand_exchange(guest, exchange, stop, now))
        exchange_handed(exchange);
    /* A session that has more for the guest leaves the queue, so that it cannot starve others. Its
     * next cell puts it at the back. */
    if (exchange && exchange->request.is_stream && !inbound_complete(&exchange->request))
        exchange_handed(exchange);
}

static bool hand_crawl(struct guest *guest, struct crawl *crawl, uint64_t stop)
{
    struct delivery delivery = {
        .id = crawl->id,
        .client = CRAWLER,
        .release = guest->service->release,
        .settings = &guest->service->settings,
        .recipe = crawl->has_recipe ? &crawl->recipe : NULL,
        .request = crawl->request,
        .handed = &crawl->handed,
    };

    return delivery_continue(&delivery, &guest->ring, stop);
}

/* Crawls go in their order, so that at most one is half handed. */
static void hand_crawls(struct guest *guest, uint64_t stop)
{
    struct crawl *crawl;

    TAILQ_FOREACH (crawl, &guest->crawls, link) {
        crawl->is_handed = crawl->is_handed || hand_crawl(guest, crawl, stop);
        if (!crawl->is_handed)
            return;
    }
}

static void expire_crawls(struct guest *guest, nanos now)
{
    for (struct crawl *oldest;
         (oldest = TAILQ_FIRST(&guest->crawls)) && now - oldest->began > CRAWL_TIMEOUT;)
        end_crawl(guest, oldest, VERDICT_TOO_SLOW);
}

static void hand_endings(struct guest *guest)
{
    for (struct fifo *endings = &guest->service->endings; endings->count; fifo_pop(endings)) {
        const struct ending *ending = fifo_at(endings, 0);

        if (!ring_put(&guest->ring, RECORD_CANCEL, ending->id, &(uint8_t){(uint8_t)ending->verdict},
                      1))
            return;
    }
}

/* A guest that has restarted is sent each session's credit anew. The restart counts only once the
 * old guest's records are `drained`, because they would change that credit. */
static void watch_guest(struct guest *guest, bool drained, nanos now)
{
    uint32_t boots = atomic_load(&guest->ring.header->guest_boots);
    uint64_t before = guest->read_position;

    if (ring_all_read(&guest->ring, &guest->read_position) || guest->read_position != before)
        guest->last_read = now;
    if (drained && boots != guest->boots) {
        guest->boots = boots;
        next_generation(guest);
    }
}

bool guest_exchange(struct guest *guest, size_t budget, nanos now)
{
    struct ring *ring = &guest->ring;
    uint64_t written = ring->out.own, read = ring->in.own;

    if (!ring->header)
        return false;
    size_t left;
    bool more = drain(guest, budget, &left, now), unpadded = exchanges_pad(guest->service, left);

    watch_guest(guest, !more, now);
    expire_crawls(guest, now);
    if (guest->reset_owed)
        guest->reset_owed = !ring_put(ring, RECORD_RESET, 0, NULL, 0);
    if (!guest->reset_owed) {
        hand_endings(guest);
        hand_exchanges(guest, written + budget, now);
        hand_crawls(guest, written + budget);
    }
    if (ring->out.own != written ||
        (ring->in.own != read && atomic_exchange(&ring->header->guest_wants_room, 0)))
        bell_ring(ring);
    return more || unpadded;
}

/* An answer to a probe is a surer sign of life than reading, because hygate reads the ring even for
 * a guest that hangs. */
nanos guest_probe(struct guest *guest, nanos now)
{
    struct ring *ring = &guest->ring;
    uint64_t read;

    if (!guest_seen(guest))
        return 0;
    if (!guest_engaged(guest))
        guest_exchange(guest, PROBE_BUDGET, now);
    ring_all_read(ring, &read);
    uint64_t progress = guest->answers_probes ? ring_arrived(ring) : read;

    if (!guest->probed || progress != guest->progress)
        guest->probed = now;
    guest->progress = progress;
    if (read >= guest->probe_end && ring_put(ring, RECORD_PROBE, 0, NULL, 0)) {
        guest->probe_end = ring->out.own;
        bell_ring(ring);
    }
    return now - guest->probed;
}
