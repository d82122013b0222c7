#include "tunnel/exchange.h"

#include "tunnel/progress.h"
#include "tunnel/server.h"

enum {
    ENDINGS_MAX = 4096,
    /* A tag may have this many requests open however large they are, so that a page and its shell
     * get through on a service with little memory. */
    TAG_FREE_REQUESTS = 8,
};

static size_t capacity_of(const struct service *service, uint32_t cells)
{
    return (size_t)cells * (service->settings.cell_size - CELL_OVERHEAD);
}

static struct admission *admission_of(const struct exchange *exchange)
{
    return exchange->reservation.holder->admission;
}

static void expect_end(struct exchange *exchange, nanos end)
{
    exchange->overdue_at = admission_of(exchange)->is_public ? end + PROGRESS_GRACE : NEVER;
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
    expect_end(exchange, cursor_end(&exchange->response.cursor));
    exchange->service->meter.exchanges++;
    tunnel_send(exchange->tunnel, &exchange->response);
    rota_hasten(&exchange->service->rota, &exchange->reservation.holder->callers, exchange->timer,
                earlier(tunnel_deadline(exchange->tunnel), exchange->overdue_at));
}

/* A request has one of its tunnel's two sizes, and its cells say which. */
static uint32_t cells_of_request(const struct welcome *terms, uint32_t cell_size, uint32_t claimed)
{
    return claimed == request_cells(terms->view_bytes, cell_size)
               ? claimed
               : request_cells(terms->request_bytes, cell_size);
}

/* Requests may take a further quarter of the memory that responses may. */
static bool has_room_for_request(const struct holder *holder, size_t bytes)
{
    const struct admission *admission = holder->admission;
    bool are_few = admission->has.exchanges < HOST_EXCHANGES_MAX &&
                   (!admission->is_public || holder->has.exchanges < TAG_FREE_REQUESTS);

    return are_few || is_fair_share(holder->has.requested, bytes, admission->has.requested,
                                    admission->limit / 4);
}

static void count_open(struct holdings *has, const struct exchange *exchange)
{
    has->exchanges++;
    has->requested += capacity_of(exchange->service, exchange->request_cells);
}

static void count_closed(struct holdings *has, const struct exchange *exchange)
{
    has->exchanges--;
    has->requested -= capacity_of(exchange->service, exchange->request_cells);
}

static bool open_request(struct exchange *exchange, uint32_t cells, nanos stamp)
{
    if (!has_room_for_request(exchange->reservation.holder, capacity_of(exchange->service, cells)))
        return false;
    exchange->request_cells = cells;
    expect_end(exchange, stamp + progress_time(cells, exchange->tunnel->cell_size));
    inbound_init(&exchange->request, heap_resize);
    return true;
}

static bool open_session(struct exchange *exchange, const struct welcome *terms, nanos anchor)
{
    uint32_t cell_size = exchange->tunnel->cell_size;

    if (exchange->number != EXCHANGE_FIRST ||
        !admission_take(admission_of(exchange), &exchange->reservation,
                        2 * stream_capacity(terms, cell_size)))
        return false;
    stream_init(&exchange->request, &exchange->response, terms, cell_size, anchor);
    run(exchange);
    return true;
}

struct exchange *exchange_open(struct service *service, const struct carrier *carrier,
                               const struct welcome *terms, const struct arrival *arrival)
{
    struct exchange *exchange = NEW(struct exchange);
    uint32_t cells = cells_of_request(terms, carrier->tunnel->cell_size, arrival->cell.total);

    exchange->service = service;
    exchange->tunnel = carrier->tunnel;
    exchange->timer = carrier->timer;
    exchange->reservation.holder = carrier->holder;
    exchange->reservation.quota = carrier->quota;
    exchange->number = arrival->cell.exchange;
    bool opened = service->settings.mode == MODE_CONSTANT
                      ? open_session(exchange, terms, arrival->datagram->stamp)
                      : open_request(exchange, cells, arrival->datagram->stamp);

    if (!opened) {
        free(exchange);
        return NULL;
    }
    count_open(&carrier->holder->has, exchange);
    count_open(&admission_of(exchange)->has, exchange);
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

static void end_turn(struct exchange *exchange)
{
    exchange->reservation.holder->turns -= exchange->turn.slot != 0;
    timers_cancel(&exchange->service->turns, &exchange->turn);
}

void exchange_close(struct exchange *exchange)
{
    struct service *service = exchange->service;

    admission_leave(admission_of(exchange), &exchange->reservation);
    if (exchange->to_pad)
        TAILQ_REMOVE(&service->to_pad, exchange, padding);
    if (exchange->stage == STAGE_UNNAMED)
        TAILQ_REMOVE(&service->unnamed, exchange, naming);
    exchange_handed(exchange);
    tell_guest(exchange);
    end_turn(exchange);
    count_closed(&exchange->reservation.holder->has, exchange);
    count_closed(&admission_of(exchange)->has, exchange);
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
static size_t count_free_turns(struct service *service, nanos now)
{
    for (struct timer *turn; (turn = timers_due(&service->turns, now));)
        end_turn(CONTAINER_OF(turn, struct exchange, turn));
    if (!service->db.concurrency)
        return SIZE_MAX;
    return service->db.concurrency - MIN(service->turns.count, service->db.concurrency);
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

static void ask_guest(struct exchange *exchange)
{
    const struct choice *choice = &exchange->choice;

    exchange_name_sid(exchange, choice->named_sid);
    if (!choice->for_guest) {
        exchange_end(exchange, VERDICT_OK);
    } else if (!exchange->service->has_guest) {
        exchange_end(exchange, VERDICT_NO_GUEST);
    } else {
        if (choice->recipe != NO_RECIPE)
            keep_recipe(exchange, choice->recipe);
        offer_to_guest(exchange);
    }
}

static void choose(struct exchange *exchange)
{
    struct slice message = {exchange->request.data, (size_t)inbound_size(&exchange->request)};

    exchange->choice = choice_make(&exchange->service->db, message);
    exchange->edition = exchange->service->edition;
    exchange->release = exchange->service->release;
}

static size_t capacity_needed(const struct exchange *exchange)
{
    const struct service *service = exchange->service;
    const struct choice *choice = &exchange->choice;
    const struct schedule *schedule = choice->schedule ? choice->schedule : service->db.fallback;

    return capacity_of(service, service->settings.sid_deadline_us ? service->db.most_cells
                                                                  : schedule->cells);
}

static void admit(struct exchange *exchange, nanos anchor)
{
    struct service *service = exchange->service;

    admission_grant(admission_of(exchange), &exchange->reservation);
    service->admitted_last = admission_of(exchange);
    if (service->db.concurrency) {
        timers_set(&service->turns, &exchange->turn, NEVER);
        exchange->reservation.holder->turns++;
    }
    outbound_init(&exchange->response, exchange->number, exchange->reservation.bytes);
    outbound_append(&exchange->response, RESPONSE_PREFIX_SIZE);
    exchange->anchor = anchor + service->settings.delay_us * MICROSECOND;
    ask_guest(exchange);
    if (service->settings.sid_deadline_us) {
        exchange->stage = STAGE_UNNAMED;
        TAILQ_INSERT_TAIL(&service->unnamed, exchange, naming);
    } else {
        start(exchange, exchange->choice.schedule, anchor);
    }
}

static bool is_any_waiting(const struct service *service)
{
    return service->admission.waiting || service->public_admission.waiting;
}

/* Key holders and public readers alternate, so that neither can take all turns from the other. */
static struct reservation *next_in_line(struct service *service, nanos now)
{
    size_t free_turns = count_free_turns(service, now);
    struct admission *both[] = {&service->admission, &service->public_admission};
    bool first = service->admitted_last == both[0];

    if (!free_turns)
        return NULL;
    struct reservation *next = admission_next(both[first], free_turns);

    return next ? next : admission_next(both[!first], free_turns);
}

void exchanges_admit(struct service *service, nanos anchor)
{
    struct reservation *reservation;

    while (is_any_waiting(service) && (reservation = next_in_line(service, anchor))) {
        struct exchange *exchange = CONTAINER_OF(reservation, struct exchange, reservation);

        if (exchange->edition != service->edition)
            choose(exchange);
        size_t capacity = capacity_needed(exchange);

        if (capacity == reservation->bytes) {
            admit(exchange, anchor);
        } else { /* The schedules have changed while it waited. */
            admission_leave(admission_of(exchange), reservation);
            admission_join(admission_of(exchange), reservation, capacity);
        }
    }
}

nanos exchanges_turn_deadline(const struct service *service)
{
    return is_any_waiting(service) ? timers_next(&service->turns) : NEVER;
}

static void request_completed(struct exchange *exchange, nanos stamp)
{
    struct service *service = exchange->service;

    choose(exchange);
    exchange->stage = STAGE_WAITING;
    exchange->overdue_at = NEVER;
    admission_join(admission_of(exchange), &exchange->reservation, capacity_needed(exchange));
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

        if (exchange->choice.is_entry)
            schedule = service->db.entry;
        else if (!exchange->named_sid)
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
    *size = exchange->choice.request.size;
    return exchange->choice.request.data;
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

    if (admission_grow(admission_of(exchange), &exchange->reservation, growth))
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
