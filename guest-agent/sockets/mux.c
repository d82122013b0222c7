#include "sockets/mux.h"

#include "sockets/tcp.h"
#include "tunnel/stream.h"

/* A frame is a kind, a channel's number (u32), and then: */
enum kind {
    KIND_OPEN = 1,
    KIND_DATA = 2,   /* bytes */
    KIND_CREDIT = 3, /* how many more may be sent, u32 */
    KIND_END = 4,    /* no more bytes come this way */
    KIND_ABORT = 5,
    KIND_RESTART = 6,
};

enum {
    FRAME_HEADER_SIZE = 5,
    CONTROL_SIZE = FRAME_HEADER_SIZE + 4,
    WINDOW = 1 << 20,
    READ_MIN = 1024,
};

struct channel {
    LIST_ENTRY(channel) link;
    struct mux *mux;
    struct watch watch;
    uint32_t id;
    struct attempt attempt;
    bool dialling;
    bool open_owed, end_owed, abort_owed;
    bool read_ended, peer_ended, write_ended;
    size_t credit;      /* bytes that the other end will still take */
    size_t credit_owed; /* bytes written out since it was last told */
    struct buffer unwritten;
};

static void channel_free(struct channel *channel)
{
    /* An unfinished connection is reset, so that the program does not take a cut stream for a whole
     * one. */
    if (!channel->write_ended)
        setsockopt(channel->watch.fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    loop_close(channel->mux->loop, &channel->watch);
    LIST_REMOVE(channel, link);
    channel->mux->count--;
    buffer_free(&channel->unwritten);
    free(channel);
}

static void write_header(uint8_t *frame, enum kind kind, uint32_t id)
{
    frame[0] = (uint8_t)kind;
    store_le(frame + 1, 4, id);
}

static bool send_control(struct mux *mux, enum kind kind, uint32_t id, size_t value)
{
    uint8_t frame[CONTROL_SIZE];

    if (mux->room(mux) < sizeof frame)
        return false;
    write_header(frame, kind, id);
    store_le(frame + FRAME_HEADER_SIZE, 4, value);
    mux->send(mux, frame, sizeof frame);
    return true;
}

static size_t readable(struct channel *channel)
{
    size_t room = channel->mux->room(channel->mux);

    if (channel->open_owed || channel->read_ended || channel->mux->restart_owed || room < READ_MIN)
        return 0;
    return MIN(MIN(room, FRAME_MAX) - FRAME_HEADER_SIZE, channel->credit);
}

/* A channel that has sent moves to the end of the list, because when room is short the first one
 * takes all of it. */
static void go_last(struct channel *channel)
{
    struct channel *last = channel;

    while (LIST_NEXT(last, link))
        last = LIST_NEXT(last, link);
    if (last == channel)
        return;
    LIST_REMOVE(channel, link);
    LIST_INSERT_AFTER(last, channel, link);
}

static void read_some(struct channel *channel)
{
    uint8_t frame[FRAME_MAX];
    size_t wanted = readable(channel);
    ssize_t size = wanted ? tcp_read(channel->watch.fd, frame + FRAME_HEADER_SIZE, wanted) : 0;

    if (size == TCP_ENDED)
        channel->read_ended = channel->end_owed = true;
    channel->abort_owed |= size == TCP_FAILED;
    if (size <= 0)
        return;
    write_header(frame, KIND_DATA, channel->id);
    channel->credit -= (size_t)size;
    channel->mux->send(channel->mux, frame, FRAME_HEADER_SIZE + (size_t)size);
    go_last(channel);
}

static void write_some(struct channel *channel)
{
    struct buffer *unwritten = &channel->unwritten;

    if (unwritten->size) {
        ssize_t size = tcp_write(channel->watch.fd, buffer_data(unwritten), unwritten->size);

        channel->abort_owed |= size < 0;
        buffer_consume(unwritten, (size_t)MAX(size, 0));
        channel->credit_owed += (size_t)MAX(size, 0);
    }
    if (!unwritten->size && channel->peer_ended && !channel->write_ended) {
        shutdown(channel->watch.fd, SHUT_WR);
        channel->write_ended = true;
    }
}

static void dial(struct channel *channel)
{
    loop_close(channel->mux->loop, &channel->watch);
    channel->watch.fd = target_dial(channel->mux->upstream, &channel->attempt);
    channel->dialling = true;
    channel->abort_owed = channel->watch.fd < 0;
}

static void finish_dialling(struct channel *channel)
{
    channel->dialling = false;
    if (tcp_write(channel->watch.fd, "", 0) < 0)
        dial(channel);
}

static void ready(struct watch *watch)
{
    struct channel *channel = CONTAINER_OF(watch, struct channel, watch);

    if (channel->dialling)
        finish_dialling(channel);
    if (watch->events & EPOLLOUT)
        write_some(channel);
    if (watch->events & EPOLLIN)
        read_some(channel);
}

static struct channel *channel_new(struct mux *mux, uint32_t id, int fd)
{
    struct channel *channel = NEW(struct channel);

    *channel = (struct channel){
        .mux = mux,
        .watch = {.fd = fd, .ready = ready},
        .id = id,
        .credit = WINDOW,
    };
    LIST_INSERT_HEAD(&mux->channels, channel, link);
    mux->count++;
    return channel;
}

void mux_accept(struct mux *mux, int fd)
{
    channel_new(mux, mux->next_id++, fd)->open_owed = true;
}

static void channel_receive(struct channel *channel, enum kind kind, const uint8_t *body,
                            size_t size)
{
    if (kind == KIND_DATA && channel->unwritten.size + size <= WINDOW)
        buffer_append(&channel->unwritten, body, size);
    else if (kind == KIND_CREDIT && size >= 4)
        channel->credit += load32(body);
    else if (kind == KIND_END)
        channel->peer_ended = true;
    else if (kind == KIND_ABORT)
        channel_free(channel);
    else
        channel->abort_owed = true;
}

void mux_receive(struct mux *mux, const uint8_t *frame, size_t size)
{
    struct channel *channel;

    if (size < FRAME_HEADER_SIZE)
        return;
    LIST_FOREACH (channel, &mux->channels, link) {
        if (frame[0] == KIND_RESTART) {
            channel->abort_owed = true;
        } else if (channel->id == load32(frame + 1)) {
            channel_receive(channel, frame[0], frame + FRAME_HEADER_SIZE, size - FRAME_HEADER_SIZE);
            return;
        }
    }
    /* The limit is doubled here, because the client may count a channel as closed before this end
     * does. */
    if (frame[0] == KIND_OPEN && mux->upstream && mux->count < (size_t)2 * MUX_CHANNELS_MAX)
        dial(channel_new(mux, load32(frame + 1), -1));
}

/* Returns whether the channel is finished. */
static bool send_owed(struct channel *channel)
{
    struct mux *mux = channel->mux;

    if (channel->abort_owed)
        return send_control(mux, KIND_ABORT, channel->id, 0);
    if (channel->open_owed)
        channel->open_owed = !send_control(mux, KIND_OPEN, channel->id, 0);
    if (channel->credit_owed >= WINDOW / 8 &&
        send_control(mux, KIND_CREDIT, channel->id, channel->credit_owed))
        channel->credit_owed = 0;
    if (channel->end_owed)
        channel->end_owed = !send_control(mux, KIND_END, channel->id, 0);
    return channel->read_ended && !channel->end_owed && channel->write_ended;
}

static uint32_t wanted_events(struct channel *channel)
{
    bool writing = channel->unwritten.size || (channel->peer_ended && !channel->write_ended);

    if (channel->abort_owed)
        return 0;
    if (channel->dialling)
        return EPOLLOUT;
    return (readable(channel) ? EPOLLIN : 0U) | (writing ? EPOLLOUT : 0U);
}

void mux_pump(struct mux *mux)
{
    if (mux->restart_owed)
        mux->restart_owed = !send_control(mux, KIND_RESTART, 0, 0);
    for (struct channel *channel = LIST_FIRST(&mux->channels), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        if (send_owed(channel))
            channel_free(channel);
        else
            loop_want(mux->loop, &channel->watch, wanted_events(channel));
    }
}

void mux_close(struct mux *mux)
{
    for (struct channel *channel = LIST_FIRST(&mux->channels), *next; channel; channel = next) {
        next = LIST_NEXT(channel, link);
        channel_free(channel);
    }
}
