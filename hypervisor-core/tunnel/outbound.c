#include "tunnel/outbound.h"

void outbound_init(struct outbound *message, uint32_t exchange, size_t capacity)
{
    *message = (struct outbound){.exchange = exchange};
    outbound_grow(message, capacity);
}

void outbound_free(struct outbound *message)
{
    cursor_free(&message->cursor);
    free(message->data);
    message->data = NULL;
}

void outbound_schedule(struct outbound *message, const struct schedule *schedule, nanos anchor)
{
    cursor_init(&message->cursor, schedule, anchor);
    message->total = message->schedule_cells = schedule->cells;
}

void outbound_grow(struct outbound *message, size_t capacity)
{
    message->data = must(realloc(message->data, capacity));
    message->capacity = capacity;
}

size_t outbound_room(const struct outbound *message)
{
    return message->ended ? 0
                          : message->capacity - (size_t)(message->written - message->peer_consumed);
}

uint8_t *outbound_append(struct outbound *message, size_t size)
{
    message->written += size;
    return message->data + message->written - size;
}

void outbound_write(struct outbound *message, const void *data, size_t size)
{
    circular_write(message->data, message->capacity, message->written, data, size);
    message->written += size;
}

void outbound_end(struct outbound *message, enum verdict verdict)
{
    if (message->ended)
        return;
    message->ended = true;
    message->verdict = verdict;
}

size_t outbound_pad(struct outbound *message, size_t room, size_t budget)
{
    uint64_t from = MAX(MAX(message->padded, message->written), (uint64_t)message->numbered * room);
    size_t size = (size_t)MIN(message->capacity - MIN(from, message->capacity), budget);

    if (size)
        memset(message->data + from, 0, size);
    message->padded = from + size;
    return size;
}

void outbound_credit(struct outbound *message, uint32_t consumed)
{
    uint32_t gain = consumed - (uint32_t)message->peer_consumed;

    if (gain <= message->sent - message->peer_consumed)
        message->peer_consumed += gain;
}

static bool overran(const struct outbound *message)
{
    return message->verdict == VERDICT_OK && (!message->ended || message->sent < message->written);
}

/* The one place where a secret decides what leaves, and only for a tenant who asked for it. */
static bool extend(struct outbound *message, size_t room, nanos now)
{
    if (!message->extensions_left ||
        (uint64_t)(message->total + message->schedule_cells) * room > CAPACITY_MAX)
        return false;
    message->extensions_left--;
    message->total += message->schedule_cells;
    cursor_restart(&message->cursor, now);
    return true;
}

static void conclude(struct outbound *message, size_t room, nanos now, struct meter *meter)
{
    if (overran(message) && extend(message, room, now)) {
        meter->extensions++;
        return;
    }
    if (overran(message)) {
        bool too_large = message->written > (uint64_t)message->total * room;

        message->verdict = too_large                ? VERDICT_TOO_LARGE
                           : message->writer_absent ? VERDICT_NO_GUEST
                                                    : VERDICT_TOO_SLOW;
        message->ended = true;
    }
    if (message->verdict == VERDICT_TOO_LARGE)
        meter->overruns_too_large++;
    else if (message->verdict == VERDICT_TOO_SLOW)
        meter->overruns_too_slow++;
    else if (message->verdict != VERDICT_OK)
        meter->guest_failures++;
}

/* Each slot touches its own part of the buffer. So the pages in use, and the time that it takes to
 * get them and to give them back, follow the schedule and not the response. */
static void touch_slot(struct outbound *message, size_t room)
{
    volatile uint8_t *byte = message->data + (uint64_t)message->numbered * room % message->capacity;

    *byte = *byte;
}

struct piece outbound_take(struct outbound *message, size_t room, nanos now, struct meter *meter)
{
    uint64_t ready = message->written - message->sent;
    struct piece piece = {
        .message = message,
        .offset = message->sent,
        .number = message->numbered++,
        .length = (uint16_t)MIN(ready, room),
    };

    message->sent += piece.length;
    touch_slot(message, room);
    cursor_advance(&message->cursor);
    if (message->numbered == message->total && !message->consumed)
        conclude(message, room, now, meter);
    return piece;
}

/* Zeroes what follows the first `length` bytes, with no branch on `length`. */
static void keep_only(uint8_t *payload, size_t room, uint16_t length)
{
    typedef int8_t lanes __attribute__((vector_size(16), aligned(1), may_alias));
    static const lanes places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    /* The last step may run into the tag's place, which sealing then fills. */
    for (int at = 0; at < (int)room; at += (int)sizeof(lanes))
        *(lanes *)(payload + at) &= places < (int8_t)MIN(MAX(length - at, 0), (int)sizeof(lanes));
}

void piece_write(const struct piece *piece, uint8_t *datagram, size_t size)
{
    const struct outbound *message = piece->message;
    uint8_t *payload = datagram + HEADER_SIZE + CELL_FIELDS_SIZE;
    struct cell cell = {
        .exchange = message->exchange,
        .number = piece->number,
        .total = message->consumed ? (uint32_t)*message->consumed : message->total,
        .offset = (uint32_t)piece->offset,
        .length = piece->length,
        .verdict = (uint8_t)message->verdict,
    };
    size_t room = size - CELL_OVERHEAD;
    /* A dummy reads its slot's own part of the buffer, as a real cell in its place would. */
    uint64_t from = piece->length ? piece->offset : (uint64_t)piece->number * room;

    cell_write(datagram, &cell);
    circular_read(message->data, message->capacity, from, payload, room);
    prefetch(message->data, message->capacity, from + room, room);
    keep_only(payload, room, piece->length);
}
