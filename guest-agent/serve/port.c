#include "serve/port.h"

#include "serve/bytes.h"
#include "tunnel/wire.h"

struct partial {
    LIST_ENTRY(partial) link;
    uint64_t id;
    struct buffer beginning, recipe, bytes;
};

bool port_open(struct port *port, const char *path, struct error *error)
{
    *port = (struct port){0};
    return region_open(&port->region, path, error);
}

bool port_join(struct port *port, struct error *error)
{
    enum ring_state state = ring_open_guest(&port->ring, port->region.memory, port->region.size);

    port->joined = state == RING_OPEN;
    return state != RING_OTHER_VERSION ||
           failed(error, "the host's ring is not version %d. Install the gpace that goes with it",
                  RING_VERSION);
}

/* With `id` NULL, forgets them all. */
static void forget_partials(struct port *port, const uint64_t *id)
{
    for (struct partial *partial = LIST_FIRST(&port->partials), *next; partial; partial = next) {
        next = LIST_NEXT(partial, link);
        if (id && partial->id != *id)
            continue;
        LIST_REMOVE(partial, link);
        buffer_free(&partial->beginning);
        buffer_free(&partial->recipe);
        buffer_free(&partial->bytes);
        free(partial);
    }
}

void port_close(struct port *port)
{
    forget_partials(port, NULL);
    buffer_free(&port->payload);
    buffer_free(&port->beginning);
    buffer_free(&port->recipe);
    region_close(&port->region);
}

static void begin_request(struct port *port, uint64_t id)
{
    static const uint8_t zeros[BEGIN_ORIGINS_AT + BEGIN_RELEASE_SIZE];
    struct partial *partial = NEW(struct partial);

    partial->id = id;
    /* The zeros end the origins, and stand in for whatever the host has left out. */
    buffer_append(&partial->beginning, buffer_data(&port->payload), port->payload.size);
    buffer_append(&partial->beginning, zeros, sizeof zeros);
    LIST_INSERT_HEAD(&port->partials, partial, link);
}

static void take_into(struct port *port, const struct record *record, struct buffer *to)
{
    ring_take(&port->ring, record, buffer_reserve(to, record->size));
    to->size += record->size;
}

/* Returns whether the request is now whole, in `payload`. The rest of one that began before this
 * guest did is dropped. */
static bool take_part(struct port *port, const struct record *record)
{
    struct partial *partial;

    LIST_FOREACH (partial, &port->partials, link)
        if (partial->id == (record->id & ~RECIPE_ID_BIT))
            break;
    if (!partial) {
        ring_take(&port->ring, record, NULL);
        return false;
    }
    take_into(port, record, record->kind == RECORD_RECIPE ? &partial->recipe : &partial->bytes);
    if (record->kind != RECORD_END)
        return false;
    buffer_move(&port->payload, &partial->bytes);
    buffer_move(&port->beginning, &partial->beginning);
    buffer_move(&port->recipe, &partial->recipe);
    return true;
}

/* Returns whether the record makes an event. */
static bool take_record(struct port *port, const struct record *record)
{
    buffer_consume(&port->payload, port->payload.size);
    if (record->kind == RECORD_DATA || record->kind == RECORD_END || record->kind == RECORD_RECIPE)
        return take_part(port, record);
    take_into(port, record, &port->payload);
    if (record->kind == RECORD_BEGIN)
        begin_request(port, record->id);
    /* If the ring is full the answer is left out, and the host asks again. */
    if (record->kind == RECORD_PROBE)
        ring_put(&port->ring, RECORD_PROBE, 0, NULL, 0);
    return record->kind != RECORD_BEGIN && record->kind != RECORD_PROBE;
}

static void read_beginning(struct event *event, const uint8_t *beginning)
{
    event->client = load_le(beginning, BEGIN_LABEL_AT);
    event->label = (const char *)beginning + BEGIN_LABEL_AT;
    event->origins = (const char *)beginning + BEGIN_ORIGINS_AT;
    event->release =
        load_le(beginning + BEGIN_ORIGINS_AT + strlen(event->origins) + 1, sizeof event->release);
}

static void read_recipe(struct event *event, struct buffer *recipe)
{
    if (recipe->size < RECIPE_TEXT_AT)
        return;
    event->recipe = buffer_text(recipe) + RECIPE_TEXT_AT;
    event->room = MIN(load_le(buffer_data(recipe), RECIPE_TEXT_AT), CAPACITY_MAX);
}

bool port_next(struct port *port, struct event *event)
{
    struct record record;

    while (ring_peek(&port->ring, &record) == PEEKED_RECORD) {
        if (!take_record(port, &record))
            continue;
        forget_partials(port, record.kind == RECORD_RESET ? NULL : &record.id);
        *event =
            (struct event){record.kind, record.id, buffer_data(&port->payload), port->payload.size};
        if (record.kind == RECORD_END) {
            read_beginning(event, buffer_data(&port->beginning));
            read_recipe(event, &port->recipe);
        }
        return true;
    }
    return false;
}

size_t port_room(struct port *port, size_t wanted)
{
    if (ring_room(&port->ring) < wanted)
        atomic_store(&port->ring.header->guest_wants_room, 1);
    /* The room is read again, because the host may have made more before it could see the flag. */
    return ring_room(&port->ring);
}

static bool put(struct port *port, enum record_kind kind, uint64_t id, const void *data,
                size_t size)
{
    return port_room(port, MAX(size, 1)) && ring_put(&port->ring, kind, id, data, size);
}

size_t port_respond(struct port *port, uint64_t id, const uint8_t *data, size_t size, bool last,
                    bool *ended)
{
    size_t sent = 0;

    *ended = false;
    while (sent < size || (last && !*ended)) {
        size_t part = MIN(size - sent, RECORD_MAX);
        bool ends = last && sent + part == size;

        if (!put(port, ends ? RECORD_END : RECORD_DATA, id, part ? data + sent : NULL, part))
            break;
        sent += part;
        *ended = ends;
    }
    return sent;
}

bool port_name_sid(struct port *port, uint64_t id, uint64_t sid)
{
    uint8_t bytes[sizeof sid];

    store_le(bytes, sizeof bytes, sid);
    return put(port, RECORD_SID, id, bytes, sizeof bytes);
}

bool port_fail(struct port *port, uint64_t id, uint8_t verdict)
{
    return put(port, RECORD_FAIL, id, &verdict, sizeof verdict);
}
