#include "tunnel/tunnel.h"

enum {
    REPLAY_RANGES = 64,
    ACK_EVERY = 16, /* cells */
};

#define ACK_HOLD (4 * MILLISECOND)

void tunnel_init(struct tunnel *tunnel, uint32_t index, uint32_t cell_size, uint32_t peer_window,
                 struct meter *meter)
{
    *tunnel = (struct tunnel){
        .index = index,
        .cell_size = cell_size,
        .meter = meter,
        .ack_due = NEVER,
        .closed_since = NEVER,
    };
    TAILQ_INIT(&tunnel->sending);
    TAILQ_INIT(&tunnel->finished);
    recovery_init(&tunnel->recovery, peer_window);
}

void tunnel_free(struct tunnel *tunnel)
{
    cipher_wipe(&tunnel->sealing);
    cipher_wipe(&tunnel->opening);
    ranges_free(&tunnel->received);
    recovery_free(&tunnel->recovery);
}

static void count_first_copy(struct traffic *traffic, const struct tunnel *tunnel,
                             uint32_t exchange, size_t length)
{
    size_t room = exchange == EXCHANGE_PING ? 0 : tunnel_room(tunnel);
    size_t payload = MIN(length, room);

    traffic->payload += payload;
    traffic->padding += room - payload;
    traffic->protocol += tunnel->cell_size - room;
}

/* Receiving. */

void tunnel_acknowledge(struct tunnel *tunnel, nanos now)
{
    tunnel->ack_due = earlier(tunnel->ack_due, on_grid(now, ACK_GRID));
}

static void watch_path(struct tunnel *tunnel, const struct peer *from, nanos now)
{
    struct path *path = &tunnel->path;

    if (peer_equal(from, &path->peer))
        return;
    if (!path->token || !peer_equal(from, &path->candidate)) {
        path->candidate = *from;
        random_bytes(&path->token, sizeof path->token);
        path->token |= 1;
    }
    path->challenge_owed = true;
    tunnel_acknowledge(tunnel, now);
}

static void record(struct tunnel *tunnel, uint64_t counter, const struct datagram *datagram,
                   nanos now)
{
    ranges_add(&tunnel->received, counter, (uint64_t)datagram->stamp);
    ranges_trim(&tunnel->received, REPLAY_RANGES);
    watch_path(tunnel, &datagram->peer, now);
}

static void follow_token(struct tunnel *tunnel, const struct ack *ack, const struct peer *from,
                         nanos now)
{
    struct path *path = &tunnel->path;

    if (ack->flags & ACK_CHALLENGE) {
        path->echo = ack->token;
        tunnel_acknowledge(tunnel, now);
    } else if (ack->flags & ACK_ECHO && path->token && ack->token == path->token &&
               peer_equal(from, &path->candidate)) {
        /* A new port alone is a NAT's doing, and the path is the same. */
        if (memcmp(from->remote, path->peer.remote, sizeof from->remote) != 0)
            congestion_restart(&tunnel->recovery.congestion, tunnel->recovery.rtt.smoothed);
        *path = (struct path){.peer = *from};
    }
}

static void note_if_closed(struct tunnel *tunnel, nanos now)
{
    if (!congestion_open(&tunnel->recovery.congestion))
        tunnel->closed_since = earlier(tunnel->closed_since, now);
}

/* Resumes the schedules if the window has reopened, and sets finished messages aside. */
static void review_messages(struct tunnel *tunnel, nanos now)
{
    bool reopened = tunnel->closed_since != NEVER && congestion_open(&tunnel->recovery.congestion);

    for (struct outbound *message = TAILQ_FIRST(&tunnel->sending), *next; message; message = next) {
        next = TAILQ_NEXT(message, link);
        if (reopened)
            cursor_pause(&message->cursor, tunnel->closed_since, now);
        if (message->acknowledged == message->total) {
            TAILQ_REMOVE(&tunnel->sending, message, link);
            TAILQ_INSERT_TAIL(&tunnel->finished, message, link);
        }
    }
    if (reopened)
        tunnel->closed_since = NEVER;
    note_if_closed(tunnel, now);
}

static bool open_ack(struct tunnel *tunnel, uint64_t counter, const struct datagram *datagram,
                     nanos now)
{
    struct ack ack;

    if (!ack_read(&ack, datagram->data) || (ack.range_count && ack.largest >= tunnel->counter))
        return false;
    tunnel->meter->in.protocol += ACK_SIZE;
    follow_token(tunnel, &ack, &datagram->peer, now);
    record(tunnel, counter, datagram, now);
    recovery_ack(&tunnel->recovery, &ack, now);
    review_messages(tunnel, now);
    return true;
}

enum opened tunnel_open(struct tunnel *tunnel, const struct header *header,
                        const struct datagram *datagram, nanos now, struct arrival *arrival)
{
    bool is_cell = header->type == TYPE_CELL && datagram->size == tunnel->cell_size;

    if ((!is_cell && header->type != TYPE_ACK) || header->index != tunnel->index ||
        ranges_has(&tunnel->received, header->counter) ||
        !cipher_open(&tunnel->opening, header->counter, datagram->data, datagram->size))
        return OPENED_NOTHING;
    tunnel->heard = later(tunnel->heard, datagram->stamp);
    if (!is_cell)
        return open_ack(tunnel, header->counter, datagram, now) ? OPENED_ACK : OPENED_NOTHING;
    recovery_hear(&tunnel->recovery);
    arrival->counter = header->counter;
    arrival->datagram = datagram;
    return cell_read(&arrival->cell, datagram->data, datagram->size) ? OPENED_CELL : OPENED_NOTHING;
}

static bool is_next(const struct tunnel *tunnel, uint64_t counter)
{
    const struct ranges *received = &tunnel->received;

    return counter == (received->count ? received->items[received->count - 1].end : 0);
}

void tunnel_settle(struct tunnel *tunnel, const struct arrival *arrival, enum intake intake,
                   nanos now)
{
    if (intake == INTAKE_NEW)
        count_first_copy(&tunnel->meter->in, tunnel, arrival->cell.exchange, arrival->cell.length);
    else
        tunnel->meter->in.resent += tunnel->cell_size;
    if (intake == INTAKE_REFUSED)
        return;
    bool is_urgent = ++tunnel->unacknowledged >= ACK_EVERY || !is_next(tunnel, arrival->counter);

    record(tunnel, arrival->counter, arrival->datagram, now);
    tunnel_acknowledge(tunnel, is_urgent ? now : now + ACK_HOLD);
}

/* Sending. */

void tunnel_send(struct tunnel *tunnel, struct outbound *message)
{
    TAILQ_INSERT_TAIL(&tunnel->sending, message, link);
}

struct outbound *tunnel_take_finished(struct tunnel *tunnel)
{
    struct outbound *message = TAILQ_FIRST(&tunnel->finished);

    if (message)
        TAILQ_REMOVE(&tunnel->finished, message, link);
    return message;
}

static uint64_t seal(struct tunnel *tunnel, enum datagram_type type, uint8_t *datagram, size_t size)
{
    struct header header = {.type = type, .counter = tunnel->counter++, .index = tunnel->index};

    header_write(datagram, &header);
    cipher_seal(&tunnel->sealing, header.counter, datagram, size);
    return header.counter;
}

static void describe_received(const struct ranges *received, struct ack *ack, nanos now)
{
    const struct range *newest = &received->items[received->count - 1];

    ack->largest = newest->end - 1;
    ack->delay = later(now - (nanos)newest->mark, 0);
    for (size_t i = 0; i < MIN(received->count, ACK_RANGES); i++) {
        const struct range *range = newest - i;

        if (newest->end - range->end > UINT32_MAX)
            break;
        ack->ranges[i].below = (uint32_t)(newest->end - range->end);
        ack->ranges[i].count = (uint32_t)MIN(range->end - range->first, UINT32_MAX);
        ack->range_count++;
    }
}

static void send_ack(struct tunnel *tunnel, struct batch *batch, const struct peer *to,
                     uint8_t flags, uint64_t token)
{
    struct ack ack = {.window = tunnel->window, .flags = flags, .token = token};
    uint8_t *datagram = batch_add(batch, to, ACK_SIZE);

    describe_received(&tunnel->received, &ack, batch->release);
    ack_write(datagram, &ack);
    seal(tunnel, TYPE_ACK, datagram, ACK_SIZE);
    tunnel->meter->out.protocol += ACK_SIZE;
}

static void send_acks(struct tunnel *tunnel, struct batch *batch)
{
    struct path *path = &tunnel->path;

    if (path->challenge_owed) {
        send_ack(tunnel, batch, &path->candidate, ACK_CHALLENGE, path->token);
        path->challenge_owed = false;
    }
    if (batch_full(batch))
        return;
    send_ack(tunnel, batch, &path->peer, path->echo ? ACK_ECHO : 0, path->echo);
    path->echo = 0;
    tunnel->ack_due = NEVER;
    tunnel->unacknowledged = 0;
}

static void send_cell(struct tunnel *tunnel, struct batch *batch, const struct piece *piece)
{
    uint8_t *datagram = batch_add(batch, &tunnel->path.peer, tunnel->cell_size);

    piece_write(piece, datagram, tunnel->cell_size);
    uint64_t counter = seal(tunnel, TYPE_CELL, datagram, tunnel->cell_size);

    recovery_sent(&tunnel->recovery, piece, counter, batch->release);
    note_if_closed(tunnel, batch->release);
}

static nanos window_opens(const struct tunnel *tunnel)
{
    const struct congestion *congestion = &tunnel->recovery.congestion;

    if (tunnel->recovery.probe_owed)
        return 0;
    return congestion_open(congestion) ? congestion->paced_until : NEVER;
}

static struct outbound *first_due(const struct tunnel *tunnel, nanos now)
{
    struct outbound *message;

    TAILQ_FOREACH (message, &tunnel->sending, link)
        if (cursor_due(&message->cursor) <= now)
            return message;
    return NULL;
}

static void send_slot(struct tunnel *tunnel, struct batch *batch, struct outbound *message)
{
    struct piece piece = outbound_take(message, tunnel_room(tunnel), batch->release, tunnel->meter);

    count_first_copy(&tunnel->meter->out, tunnel, message->exchange, piece.length);
    send_cell(tunnel, batch, &piece);
    if (message->numbered == message->total)
        recovery_guard_tail(&tunnel->recovery);
}

static void send_cells(struct tunnel *tunnel, struct batch *batch)
{
    size_t allowed = MIN(TRAIN_CELLS_MAX, TRAIN_BYTES_MAX / tunnel->cell_size);
    struct congestion *congestion = &tunnel->recovery.congestion;
    struct outbound *message = NULL;
    nanos now = batch->release, horizon = now + congestion_train_lead(congestion);

    if (window_opens(tunnel) > now)
        return;
    for (; allowed && !batch_full(batch) && window_opens(tunnel) <= horizon; allowed--) {
        if (tunnel->recovery.lost.count) {
            struct piece piece = recovery_take_lost(&tunnel->recovery);

            tunnel->meter->out.resent += tunnel->cell_size;
            send_cell(tunnel, batch, &piece);
            continue;
        }
        if (!message || cursor_due(&message->cursor) > now)
            message = first_due(tunnel, now);
        if (!message)
            break;
        send_slot(tunnel, batch, message);
    }
    if (congestion_open(congestion) && !tunnel->recovery.lost.count && !first_due(tunnel, now))
        gauge_note_slack(&congestion->gauge, congestion->in_flight);
    /* Messages are served in rotation, so that a large one does not hold back a small one. */
    if (message) {
        TAILQ_REMOVE(&tunnel->sending, message, link);
        TAILQ_INSERT_TAIL(&tunnel->sending, message, link);
    }
}

void tunnel_fill(struct tunnel *tunnel, struct batch *batch)
{
    if (tunnel_exhausted(tunnel))
        return;
    if (recovery_deadline(&tunnel->recovery) <= batch->release) {
        recovery_expire(&tunnel->recovery, batch->release);
        review_messages(tunnel, batch->release);
    }
    if (tunnel->ack_due <= batch->release && !batch_full(batch))
        send_acks(tunnel, batch);
    send_cells(tunnel, batch);
}

nanos tunnel_deadline(const struct tunnel *tunnel)
{
    nanos slot = tunnel->recovery.lost.count ? 0 : NEVER;
    const struct outbound *message;

    TAILQ_FOREACH (message, &tunnel->sending, link)
        slot = earlier(slot, cursor_due(&message->cursor));
    return earlier(later(slot, window_opens(tunnel)),
                   earlier(tunnel->ack_due, recovery_deadline(&tunnel->recovery)));
}
