#include "isolation/gate/link.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (256 * KIB)

static const uint8_t prologue[] = "evenwire replica link 1";

/* Returns the frame's header, which `size` bytes to be filled in follow. */
static uint8_t *add_frame(struct link *link, size_t size)
{
    uint8_t *frame = buffer_reserve(&link->out, HEADER_SIZE + size);

    store_le(frame, 8, link->sent++);
    store_le(frame + 8, 4, size);
    link->out.size += HEADER_SIZE + size;
    return frame;
}

void link_open(struct link *link, int fd, const uint8_t key[KEY_SIZE], bool initiator)
{
    *link = (struct link){.fd = fd, .initiator = initiator};
    noise_init(&link->noise, key, prologue, sizeof prologue);
    if (initiator)
        noise_write_first(&link->noise, add_frame(link, NOISE_OVERHEAD) + HEADER_SIZE,
                          NOISE_OVERHEAD);
}

void link_close(struct link *link)
{
    close(link->fd);
    noise_wipe(&link->noise);
    cipher_wipe(&link->sealing);
    cipher_wipe(&link->opening);
    buffer_free(&link->in);
    buffer_free(&link->out);
    *link = (struct link){.fd = -1};
}

short link_events(const struct link *link)
{
    return link->out.size ? POLLIN | POLLOUT : POLLIN;
}

void link_read(struct link *link)
{
    ssize_t size = recv(link->fd, buffer_reserve(&link->in, READ_SIZE), READ_SIZE, MSG_DONTWAIT);

    if (size > 0)
        link->in.size += (size_t)size;
    else
        link->broken |= size == 0 || errno != EAGAIN;
}

static bool shake_hands(struct link *link, uint8_t *message, size_t size)
{
    struct noise *noise = &link->noise;

    if (size != NOISE_OVERHEAD)
        return false;
    if (link->initiator) {
        if (!noise_read_second(noise, message, size))
            return false;
        noise_split(noise, &link->sealing, &link->opening);
    } else {
        if (!noise_read_first(noise, message, size) ||
            !noise_write_second(noise, add_frame(link, size) + HEADER_SIZE, size))
            return false;
        noise_split(noise, &link->opening, &link->sealing);
    }
    noise_wipe(noise);
    return link->keyed = true;
}

bool link_next(struct link *link, struct message *message)
{
    while (!link->broken && link->in.size >= HEADER_SIZE) {
        uint8_t *frame = buffer_data(&link->in), *text = frame + HEADER_SIZE;
        size_t size = load32(frame + 8);

        link->broken =
            load_le(frame, 8) != link->received || size > (link->trusted ? MESSAGE_MAX : KIB);
        if (link->broken || link->in.size < HEADER_SIZE + size)
            break;
        buffer_consume(&link->in, HEADER_SIZE + size);
        uint64_t counter = link->received++;

        if (!link->keyed) {
            link->broken = !shake_hands(link, text, size);
        } else if (size > TAG_SIZE &&
                   cipher_open(&link->opening, counter, frame, HEADER_SIZE + size)) {
            *message = (struct message){text[0], {text + 1, size - TAG_SIZE - 1}};
            return link->trusted = true;
        } else {
            link->broken = true;
        }
    }
    return false;
}

void link_send(struct link *link, enum message_kind kind, struct span body)
{
    size_t size = 1 + body.size + TAG_SIZE;
    uint8_t *frame = add_frame(link, size);

    frame[HEADER_SIZE] = (uint8_t)kind;
    memcpy(frame + HEADER_SIZE + 1, body.data, body.size);
    cipher_seal(&link->sealing, link->sent - 1, frame, HEADER_SIZE + size);
}

void link_send_number(struct link *link, enum message_kind kind, uint64_t number)
{
    uint8_t bytes[sizeof number];

    store_le(bytes, sizeof bytes, number);
    link_send(link, kind, (struct span){bytes, sizeof bytes});
}

void link_flush(struct link *link)
{
    if (!link->out.size)
        return;
    ssize_t size =
        send(link->fd, buffer_data(&link->out), link->out.size, MSG_DONTWAIT | MSG_NOSIGNAL);

    if (size > 0)
        buffer_consume(&link->out, (size_t)size);
    else
        link->broken |= errno != EAGAIN;
}

bool message_number(const struct message *message, uint64_t *number)
{
    if (message->body.size != sizeof *number)
        return false;
    *number = load_le(message->body.data, sizeof *number);
    return true;
}
