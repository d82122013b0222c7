#include "tunnel/exchange.h"

#include "tunnel/choice.h"
#include "tunnel/server.h"

enum {
    ENDINGS_MAX = 4096,
};

static size_t capacity_of(const struct service *service, uint32_t cells)
{
    return (size_t)cells * (service->settings.cell_size - CELL_OVERHEAD);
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

/* A request has one of its tunnel's two sizes, and its cells say which. */
static uint32_t cells_of_request(const struct welcome *terms, uint32_t cell_size, uint32_t claimed)
{
    return claimed == request_cells(terms->view_bytes, cell_size)
               ? claimed
               : request_cells(terms->request_bytes, cell_size);
}

/* Requests may take a further quarter of the memory that responses may. */
static bool has_room_for_request(const struct service *service, const struct holder *holder,
                                 uint32_t cells)
{
    return service->exchanges.count < HOST_EXCHANGES_MAX ||
           is_fair_share(holder->requested, capacity_of(service, cells), service->requested,
                         service->admission.limit / 4);
}

static bool open_request(struct exchange *exchange, uint32_t cells)
{
    struct service *service = exchange->service;

    if (!has_room_for_request(service, exchange->reservation.holder, cells))
        return false;
    exchange->request_cells = cells;
    service->requested += capacity_of(service, cells);
    exchange->reservation.holder->requested += capacity_of(service, cells);
    inbound_init(&exchange->request, heap_resize);
    return true;
}

static bool open_session(struct exchange *exchange, const struct welcome *terms, nanos anchor)
{
    uint32_t cell_size = exchange->tunnel->cell_size;

    if (exchange->number != EXCHANGE_FIRST ||
        !admission_take(&exchange->service->admission, &exchange->reservation,
                        2 * stream_capacity(terms, cell_size)))
        return false;
    stream_init(&exchange->request, &exchange->response, terms, cell_size, anchor);
    run(exchange);
    return true;
}

struct exchange *exchange_open(struct service *service, struct tunnel *tunnel, struct timer *timer,
                               struct holder *holder, const struct welcome *terms,
                               const struct arrival *arrival)
{
    struct exchange *exchange = NEW(struct exchange);

    exchange->service = service;
    exchange->tunnel = tunnel;
    exchange->timer = timer;
    exchange->reservation.holder = holder;
    exchange->number = arrival->cell.exchange;
    bool opened = service->settings.mode == MODE_CONSTANT
                      ? open_session(exchange, terms, arrival->datagram->stamp)
                      : open_request(exchange, cells_of_request(terms, tunnel->cell_size,
                                                                arrival->cell.total));

    if (!opened) {
        free(exchange);
        return NULL;
    }
    exchange->entry.key = service->next_id++;
    table_add(&service->exchanges, &exchange->entry);
    return exchange;
}

void service_note_ending(struct service *service, uint64_t id, enum verdict verdict)
{
    if (service->endings.count < ENDINGS_MAX)
        *(struct ending *)fifo_push(&service->endings) = (struct ending){id, verdict};
}

/* The guest hears of every ending, because even a response that it has written whole can have come
 * too late, and only then is it worth keeping. */
static void tell_guest(const struct exchange *exchange)
{
    const struct outbound *response = &exchange->response;
    bool ran_out = exchange->stage == STAGE_RUNNING && response->numbered == response->total;

    if (exchange->handed || exchange->credited)
        service_note_ending(exchange->service, exchange->entry.key,
                            ran_out ? response->verdict : VERDICT_TUNNEL_LOST);
}

void exchange_close(struct exchange *exchange)
{
    struct service *service = exchange->service;

    admission_leave(&service->admission, &exchange->reservation);
    if (exchange->to_pad)
        TAILQ_REMOVE(&service->to_pad, exchange, padding);
    if (exchange->stage == STAGE_UNNAMED)
        TAILQ_REMOVE(&service->unnamed, exchange, naming);
    exchange_handed(exchange);
    tell_guest(exchange);
    timers_cancel(&service->turns, &exchange->turn);
    service->requested -= capacity_of(service, exchange->request_cells);
    exchange->reservation.holder->requested -= capacity_of(service, exchange->request_cells);
    table_remove(&service->exchanges, &exchange->entry);
    inbound_free(&exchange->request);
    outbound_free(&exchange->response);
    free(exchange);
}

static void start(struct exchange *exchange, const struct schedule *schedule, nanos not_before)
{
    struct service *service = exchange->service;

    if (!schedule) {
        schedule = service->db.fallback;
        service->meter.default_schedules++;
    }
    store_le(exchange->response.data, 8, schedule->next_sid);
    store_le(exchange->response.data + RESPONSE_PERIOD_AT, 4, schedule->period_us);
    store_le(exchange->response.data + RESPONSE_DIGEST_AT, 4, service->db.bundling.digest);
    outbound_schedule(&exchange->response, schedule,
                      later(exchange->anchor, not_before - schedule->runs[0].offset));
    if (exchange->turn.slot)
        timers_set(&service->turns, &exchange->turn, cursor_due(&exchange->response.cursor));
    exchange->response.extensions_left =
        service->settings.overrun == OVERRUN_EXTEND ? EXTENSIONS_MAX : 0;
    run(exchange);
}

/* The guest works on an exchange in its turn, which lasts from admission to its first slot. The
 * turn ends then whether the guest has finished long ago or not at all, because that is secret. */
static bool has_free_turn(struct service *service, nanos now)
{
    for (struct timer *turn; (turn = timers_due(&service->turns, now));)
        timers_cancel(&service->turns, turn);
    return !service->db.concurrency || service->turns.count < service->db.concurrency;
}

static void keep_recipe(struct exchange *exchange, uint32_t recipe)
{
    const struct service *service = exchange->service;
    uint64_t repeats = service->settings.overrun == OVERRUN_EXTEND ? 1 + EXTENSIONS_MAX : 1;

    exchange->lease = lease_hold(service->db.lease);
    exchange->recipe = (struct recipe_parts){
        .room = MIN(repeats * exchange->reservation.bytes, CAPACITY_MAX) - RESPONSE_PREFIX_SIZE,
        .of_site = bundling_site_recipe(&service->db.bundling),
        .of_name = bundling_recipe(&service->db.bundling, recipe),
    };
}

static void ask_guest(struct exchange *exchange, const struct choice *choice)
{
    exchange_name_sid(exchange, choice->named_sid);
    if (!choice->for_guest) {
        exchange_end(exchange, VERDICT_OK);
    } else if (!exchange->service->has_guest) {
        exchange_end(exchange, VERDICT_NO_GUEST);
    } else {
        exchange->for_guest = choice->request;
        if (choice->recipe != NO_RECIPE)
            keep_recipe(exchange, choice->recipe);
        offer_to_guest(exchange);
    }
}

static struct choice choose(const struct exchange *exchange)
{
    struct slice message = {exchange->request.data, (size_t)inbound_size(&exchange->request)};

    return choice_make(&exchange->service->db, message);
}

static size_t capacity_needed(const struct service *service, const struct choice *choice)
{
    const struct schedule *schedule = choice->schedule ? choice->schedule : service->db.fallback;

    return capacity_of(service, service->settings.sid_deadline_us ? service->db.most_cells
                                                                  : schedule->cells);
}

static void admit(struct exchange *exchange, const struct choice *choice, nanos anchor)
{
    struct service *service = exchange->service;

    admission_grant(&service->admission, &exchange->reservation);
    if (service->db.concurrency)
        timers_set(&service->turns, &exchange->turn, NEVER);
    outbound_init(&exchange->response, exchange->number, exchange->reservation.bytes);
    outbound_append(&exchange->response, RESPONSE_PREFIX_SIZE);
    exchange->anchor = anchor + service->settings.delay_us * MICROSECOND;
    ask_guest(exchange, choice);
    if (service->settings.sid_deadline_us) {
        exchange->stage = STAGE_UNNAMED;
        TAILQ_INSERT_TAIL(&service->unnamed, exchange, naming);
    } else {
        start(exchange, choice->schedule, anchor);
    }
}

void exchanges_admit(struct service *service, nanos anchor)
{
    struct admission *admission = &service->admission;
    struct reservation *reservation;

    while (admission->waiting && has_free_turn(service, anchor) &&
           (reservation = admission_next(admission))) {
        struct exchange *exchange = CONTAINER_OF(reservation, struct exchange, reservation);
        struct choice choice = choose(exchange);
        size_t capacity = capacity_needed(service, &choice);

        if (capacity == reservation->bytes) {
            admit(exchange, &choice, anchor);
        } else { /* The schedules have changed while it waited. */
            admission_leave(admission, reservation);
            admission_join(admission, reservation, capacity);
        }
    }
}

nanos exchanges_turn_deadline(const struct service *service)
{
    return service->admission.waiting ? timers_next(&service->turns) : NEVER;
}

static void request_completed(struct exchange *exchange, nanos stamp)
{
    struct service *service = exchange->service;
    struct choice choice = choose(exchange);

    exchange->stage = STAGE_WAITING;
    admission_join(&service->admission, &exchange->reservation, capacity_needed(service, &choice));
    exchanges_admit(service, stamp);
    service->meter.admission_waits += exchange->stage == STAGE_WAITING;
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
        TAILQ_REMOVE(&service->unnamed, exchange, naming);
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
    *size = exchange->for_guest.size;
    return exchange->for_guest.data;
}

void exchange_handed(struct exchange *exchange)
{
    if (exchange->to_hand)
        TAILQ_REMOVE(&exchange->service->to_hand, exchange, handing);
    exchange->to_hand = false;
    lease_drop(exchange->lease);
    exchange->lease = NULL;
}

void exchanges_drop_old_recipes(struct service *service)
{
    for (struct exchange *each = TAILQ_FIRST(&service->to_hand), *next; each; each = next) {
        next = TAILQ_NEXT(each, handing);
        if (each->lease && each->lease != service->db.lease) {
            exchange_end(each, VERDICT_NO_GUEST);
            exchange_handed(each);
        }
    }
}

/* Only `extend` grows a buffer. That is outside the guarantee, because a secret size then delays
 * other exchanges. */
static void grow(struct exchange *exchange, size_t wanted)
{
    size_t capacity = exchange->response.capacity;
    size_t growth = MIN(MAX(capacity, wanted), CAPACITY_MAX - capacity);

    if (admission_grow(&exchange->service->admission, &exchange->reservation, growth))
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
    exchange_end(exchange, VERDICT_TOO_LARGE);
    return NULL;
}

void exchange_end(struct exchange *exchange, enum verdict verdict)
{
    if (exchange->response.ended)
        return;
    outbound_end(&exchange->response, verdict);
    TAILQ_INSERT_TAIL(&exchange->service->to_pad, exchange, padding);
    exchange->to_pad = true;
}

bool exchanges_pad(struct service *service, size_t budget)
{
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&service->to_pad));) {
        budget -= outbound_pad(&exchange->response, tunnel_room(exchange->tunnel), budget);
        TAILQ_REMOVE(&service->to_pad, exchange, padding);
        if (exchange->response.padded < exchange->response.capacity) {
            TAILQ_INSERT_TAIL(&service->to_pad, exchange, padding);
            return true;
        }
        exchange->to_pad = false;
    }
    return false;
}

void exchange_name_sid(struct exchange *exchange, uint64_t sid)
{
    if (!exchange->named_sid)
        exchange->named_sid = sid;
}
