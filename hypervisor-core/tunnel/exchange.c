#include "tunnel/exchange.h"

#include "tunnel/server.h"

enum {
    CANCELLED_MAX = 4096,
};

static size_t memory_limit(const struct service *service)
{
    return service->settings.memory_mb * MIB;
}

static size_t capacity_of(const struct service *service, uint32_t cells)
{
    return (size_t)cells * (service->settings.cell_size - CELL_OVERHEAD);
}

/* A schedule that is larger than the whole memory limit is admitted when no other runs. */
static bool fits(const struct service *service, size_t capacity)
{
    return !service->reserved || service->reserved + capacity <= memory_limit(service);
}

static void reserve(struct exchange *exchange, size_t bytes)
{
    exchange->reserved += bytes;
    exchange->service->reserved += bytes;
}

static void offer_to_guest(struct exchange *exchange)
{
    if (!exchange->to_hand)
        TAILQ_INSERT_TAIL(&exchange->service->to_hand, exchange, handing);
    exchange->to_hand = true;
}

static void run(struct exchange *exchange)
{
    exchange->stage = STAGE_RUNNING;
    exchange->service->meter.exchanges++;
    tunnel_send(exchange->tunnel, &exchange->response);
    timers_hasten(&exchange->service->timers, exchange->timer, tunnel_deadline(exchange->tunnel));
}

static bool may_open(const struct service *service, uint32_t number)
{
    const struct settings *settings = &service->settings;

    if (settings->mode == MODE_CONSTANT)
        return number == EXCHANGE_FIRST && fits(service, 0);
    /* Requests may take a further quarter of the memory that responses may. */
    size_t request =
        capacity_of(service, request_cells(settings->request_bytes, settings->cell_size));

    return service->exchanges.count < MAX(HOST_EXCHANGES_MAX, memory_limit(service) / 4 / request);
}

struct exchange *exchange_open(struct service *service, struct tunnel *tunnel, struct timer *timer,
                               const struct welcome *terms, uint32_t number, nanos stamp)
{
    if (!may_open(service, number))
        return NULL;
    struct exchange *exchange = NEW(struct exchange);

    exchange->entry.key = service->next_id++;
    exchange->service = service;
    exchange->tunnel = tunnel;
    exchange->timer = timer;
    exchange->number = number;
    table_add(&service->exchanges, &exchange->entry);
    if (service->settings.mode == MODE_EXCHANGE) {
        exchange->request_cells = request_cells(terms->request_bytes, tunnel->cell_size);
        inbound_init(&exchange->request, heap_resize);
        return exchange;
    }
    stream_init(&exchange->request, &exchange->response, terms, tunnel->cell_size, stamp);
    reserve(exchange, 2 * exchange->response.capacity);
    run(exchange);
    return exchange;
}

void exchange_close(struct exchange *exchange)
{
    struct service *service = exchange->service;

    if (exchange->stage == STAGE_WAITING)
        TAILQ_REMOVE(&service->waiting, exchange, staged);
    if (exchange->stage == STAGE_UNNAMED)
        TAILQ_REMOVE(&service->unnamed, exchange, staged);
    exchange_handed(exchange);
    if ((exchange->handed || exchange->credited) && service->cancelled.count < CANCELLED_MAX &&
        (!exchange->response.ended || exchange->response.verdict != VERDICT_OK))
        *(uint64_t *)fifo_push(&service->cancelled) = exchange->entry.key;
    service->reserved -= exchange->reserved;
    table_remove(&service->exchanges, &exchange->entry);
    inbound_free(&exchange->request);
    outbound_free(&exchange->response);
    free(exchange);
}

/* A cover request has zeros for its first hash, and a sid in place of the second. An ordinary
 * request, with its own hashes, may follow. */
static bool is_cover(const struct exchange *exchange)
{
    return inbound_size(&exchange->request) >= REQUEST_PREFIX_SIZE &&
           memcmp(exchange->request.data, (uint8_t[NAME_HASH_SIZE]){0}, NAME_HASH_SIZE) == 0;
}

/* Both names are always looked up, so the work does not show which one was found. */
static const struct schedule *by_names(const struct schedule_db *db, const uint8_t *hashes)
{
    const struct schedule *by_range = schedule_db_by_name(db, hashes);
    const struct schedule *by_name = schedule_db_by_name(db, hashes + NAME_HASH_SIZE);

    return by_range ? by_range : by_name;
}

static const struct schedule *look_up(const struct exchange *exchange)
{
    const struct schedule_db *db = &exchange->service->db;
    const uint8_t *hashes = exchange->request.data;

    if (inbound_size(&exchange->request) < REQUEST_PREFIX_SIZE)
        return NULL;
    if (is_cover(exchange))
        return schedule_db_by_sid(db, load_le(hashes + NAME_HASH_SIZE, 8));
    return by_names(db, hashes);
}

/* A request inside a cover is served only on its name's own schedule, if the name has one. */
static bool is_for_guest(const struct exchange *exchange)
{
    if (!is_cover(exchange))
        return true;
    if (inbound_size(&exchange->request) < 2 * REQUEST_PREFIX_SIZE)
        return false;
    const struct schedule *drawn = look_up(exchange);
    const struct schedule *own =
        by_names(&exchange->service->db, exchange->request.data + REQUEST_PREFIX_SIZE);

    return drawn && (!own || own == drawn);
}

static void start(struct exchange *exchange, const struct schedule *schedule, nanos not_before)
{
    struct service *service = exchange->service;

    if (!schedule) {
        schedule = service->db.fallback;
        service->meter.default_schedules++;
    }
    store_le(exchange->response.data, 8, schedule->next_sid);
    store_le(exchange->response.data + 8, 8, schedule->period_us);
    outbound_schedule(&exchange->response, schedule,
                      later(exchange->anchor, not_before - schedule->runs[0].offset));
    exchange->response.extensions_left =
        service->settings.overrun == OVERRUN_EXTEND ? EXTENSIONS_MAX : 0;
    run(exchange);
}

/* False if the schedules that are running leave no room for it. */
static bool admit(struct exchange *exchange, nanos anchor)
{
    struct service *service = exchange->service;
    bool guest_names = service->settings.sid_deadline_us != 0;
    const struct schedule *schedule = guest_names ? NULL : look_up(exchange);
    uint32_t cells =
        guest_names ? service->db.most_cells : (schedule ? schedule : service->db.fallback)->cells;

    if (!fits(service, capacity_of(service, cells)))
        return false;
    TAILQ_REMOVE(&service->waiting, exchange, staged);
    reserve(exchange, capacity_of(service, cells));
    outbound_init(&exchange->response, exchange->number, exchange->reserved);
    outbound_append(&exchange->response, RESPONSE_PREFIX_SIZE);
    exchange->anchor = anchor + service->settings.delay_us * MICROSECOND;
    if (is_cover(exchange))
        exchange_name_sid(exchange, load_le(exchange->request.data + NAME_HASH_SIZE, 8));
    if (!is_for_guest(exchange)) {
        outbound_end(&exchange->response, VERDICT_OK);
    } else if (service->has_guest) {
        offer_to_guest(exchange);
    } else {
        outbound_end(&exchange->response, VERDICT_NO_GUEST);
    }
    if (guest_names) {
        exchange->stage = STAGE_UNNAMED;
        TAILQ_INSERT_TAIL(&service->unnamed, exchange, staged);
    } else {
        start(exchange, schedule, anchor);
    }
    return true;
}

void exchanges_admit(struct service *service, nanos anchor)
{
    while (!TAILQ_EMPTY(&service->waiting) && admit(TAILQ_FIRST(&service->waiting), anchor))
        continue;
}

static void request_completed(struct exchange *exchange, nanos stamp)
{
    struct service *service = exchange->service;

    exchange->stage = STAGE_WAITING;
    TAILQ_INSERT_TAIL(&service->waiting, exchange, staged);
    if (exchange != TAILQ_FIRST(&service->waiting) || !admit(exchange, stamp))
        service->meter.admission_waits++;
}

enum intake exchange_accept(struct exchange *exchange, const struct arrival *arrival)
{
    const struct cell *cell = &arrival->cell;
    size_t room = tunnel_room(exchange->tunnel);

    if (exchange->request.is_stream) {
        offer_to_guest(exchange);
        return stream_accept(&exchange->request, &exchange->response, cell, room);
    }
    if (cell->total != exchange->request_cells)
        return INTAKE_REFUSED;
    enum intake intake = inbound_accept(&exchange->request, cell, room);

    if (intake == INTAKE_NEW && inbound_complete(&exchange->request))
        request_completed(exchange, arrival->datagram->stamp);
    return intake;
}

nanos exchanges_naming_deadline(const struct service *service)
{
    const struct exchange *first = TAILQ_FIRST(&service->unnamed);

    return first ? first->anchor + service->settings.sid_deadline_us * MICROSECOND : NEVER;
}

void exchanges_settle_names(struct service *service, nanos now)
{
    for (nanos deadline; (deadline = exchanges_naming_deadline(service)) <= now;) {
        struct exchange *exchange = TAILQ_FIRST(&service->unnamed);
        const struct schedule *schedule = schedule_db_by_sid(&service->db, exchange->named_sid);

        if (!exchange->named_sid)
            service->meter.late_sids++;
        else if (!schedule)
            service->meter.foreign_sids++;
        TAILQ_REMOVE(&service->unnamed, exchange, staged);
        start(exchange, schedule, deadline);
    }
}

struct exchange *service_exchange(const struct service *service, uint64_t id)
{
    struct entry *entry = table_find(&service->exchanges, id);
    struct exchange *exchange = entry ? CONTAINER_OF(entry, struct exchange, entry) : NULL;

    return exchange && exchange->stage >= STAGE_UNNAMED ? exchange : NULL;
}

const uint8_t *exchange_request(const struct exchange *exchange, size_t *size)
{
    size_t prefixes = is_cover(exchange) ? 2 * REQUEST_PREFIX_SIZE : REQUEST_PREFIX_SIZE;

    *size = (size_t)MAX(inbound_size(&exchange->request), prefixes) - prefixes;
    return exchange->request.data + prefixes;
}

void exchange_handed(struct exchange *exchange)
{
    if (exchange->to_hand)
        TAILQ_REMOVE(&exchange->service->to_hand, exchange, handing);
    exchange->to_hand = false;
}

/* Only `extend` grows a buffer. That is outside the guarantee, because a secret size then delays
 * other exchanges. */
static void grow(struct exchange *exchange, size_t wanted)
{
    const struct service *service = exchange->service;
    size_t capacity = exchange->response.capacity;
    size_t growth = MIN(MAX(capacity, wanted), CAPACITY_MAX - capacity);

    if (service->reserved + growth > memory_limit(service))
        return;
    reserve(exchange, growth);
    outbound_grow(&exchange->response, capacity + growth);
}

uint8_t *exchange_append(struct exchange *exchange, size_t size)
{
    struct outbound *response = &exchange->response;

    if (response->ended)
        return NULL;
    response->writer_absent = false;
    if (size > outbound_room(response) && exchange->service->settings.overrun == OVERRUN_EXTEND)
        grow(exchange, size);
    if (size <= outbound_room(response))
        return outbound_append(response, size);
    outbound_end(response, VERDICT_TOO_LARGE);
    return NULL;
}

void exchange_name_sid(struct exchange *exchange, uint64_t sid)
{
    if (!exchange->named_sid)
        exchange->named_sid = sid;
}
