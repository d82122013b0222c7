#include "isolation/gate/channel.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)

static const uint8_t prologue[] = "evenwire replica channel 1";

/* Returns the frame's header, which `size` bytes to be filled in follow. */
static uint8_t *add_frame(struct channel *channel, size_t size)
{
    uint8_t *frame = buffer_reserve(&channel->out, HEADER_SIZE + size);

    store_le(frame, 8, channel->sent++);
    store_le(frame + 8, 4, size);
    channel->out.size += HEADER_SIZE + size;
    return frame;
}

void channel_open(struct channel *channel, int fd, const uint8_t key[KEY_SIZE], bool initiator)
{
    *channel = (struct channel){.fd = fd, .initiator = initiator};
    noise_init(&channel->noise, PATTERN_NN, SUITE_AES_GCM, key, prologue, sizeof prologue);
    if (initiator)
        noise_write_first(&channel->noise, add_frame(channel, NOISE_OVERHEAD) + HEADER_SIZE,
                          NOISE_OVERHEAD);
}

void channel_close(struct channel *channel)
{
    close(channel->fd);
    noise_wipe(&channel->noise);
    cipher_wipe(&channel->sealing);
    cipher_wipe(&channel->opening);
    buffer_free(&channel->in);
    buffer_free(&channel->out);
    *channel = (struct channel){.fd = -1};
}

short channel_events(const struct channel *channel)
{
    return channel->out.size ? POLLIN | POLLOUT : POLLIN;
}

void channel_read(struct channel *channel)
{
    ssize_t size =
        recv(channel->fd, buffer_reserve(&channel->in, READ_SIZE), READ_SIZE, MSG_DONTWAIT);

    if (size > 0)
        channel->in.size += (size_t)size;
    else
        channel->broken |= size == 0 || errno != EAGAIN;
}

static bool shake_hands(struct channel *channel, uint8_t *message, size_t size)
{
    struct noise *noise = &channel->noise;

    if (size != NOISE_OVERHEAD)
        return false;
    if (channel->initiator) {
        if (!noise_read_second(noise, message, size))
            return false;
        noise_split(noise, &channel->sealing, &channel->opening);
    } else {
        if (!noise_read_first(noise, message, size) ||
            !noise_write_second(noise, NULL, add_frame(channel, size) + HEADER_SIZE, size))
            return false;
        noise_split(noise, &channel->opening, &channel->sealing);
    }
    noise_wipe(noise);
    return channel->keyed = true;
}

bool channel_next(struct channel *channel, struct message *message)
{
    while (!channel->broken && channel->in.size >= HEADER_SIZE) {
        uint8_t *frame = buffer_data(&channel->in), *text = frame + HEADER_SIZE;
        size_t size = load32(frame + 8);

        channel->broken =
            load_le(frame, 8) != channel->received || size > (channel->trusted ? MESSAGE_MAX : KIB);
        if (channel->broken || channel->in.size < HEADER_SIZE + size)
            break;
        buffer_consume(&channel->in, HEADER_SIZE + size);
        uint64_t counter = channel->received++;

        if (!channel->keyed) {
            channel->broken = !shake_hands(channel, text, size);
        } else if (size > TAG_SIZE &&
                   cipher_open(&channel->opening, counter, frame, HEADER_SIZE + size)) {
            *message = (struct message){text[0], {text + 1, size - TAG_SIZE - 1}};
            return channel->trusted = true;
        } else {
            channel->broken = true;
        }
    }
    return false;
}

void channel_send(struct channel *channel, enum message_kind kind, struct span body)
{
    size_t size = 1 + body.size + TAG_SIZE;
    uint8_t *frame = add_frame(channel, size);

    frame[HEADER_SIZE] = (uint8_t)kind;
    memcpy(frame + HEADER_SIZE + 1, body.data, body.size);
    cipher_seal(&channel->sealing, channel->sent - 1, frame, HEADER_SIZE + size);
}

void channel_send_number(struct channel *channel, enum message_kind kind, uint64_t number)
{
    uint8_t bytes[sizeof number];

    store_le(bytes, sizeof bytes, number);
    channel_send(channel, kind, (struct span){bytes, sizeof bytes});
}

void channel_flush(struct channel *channel)
{
    if (!channel->out.size)
        return;
    ssize_t size = send(channel->fd, buffer_data(&channel->out), channel->out.size,
                        MSG_DONTWAIT | MSG_NOSIGNAL);

    if (size > 0)
        buffer_consume(&channel->out, (size_t)size);
    else
        channel->broken |= errno != EAGAIN;
}

bool message_number(const struct message *message, uint64_t *number)
{
    if (message->body.size != sizeof *number)
        return false;
    *number = load_le(message->body.data, sizeof *number);
    return true;
}
