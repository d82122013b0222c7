#include "connect/websocket.h"

#include "http/parcel.h"
#include "tunnel/crypto.h"

#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <wslay/wslay.h>

/* RFC 6455 fixes this text. */
#define ACCEPT_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

enum {
    KEY_BYTES = 16,
    KEY_TEXT_SIZE = 25,
};

static ssize_t give_bytes(wslay_event_context_ptr frames, uint8_t *to, size_t room, int flags,
                          void *context)
{
    struct buffer *in = &((struct websocket *)context)->in;
    size_t size = MIN(room, in->size);

    (void)flags;
    if (!size) {
        wslay_event_set_error(frames, WSLAY_ERR_WOULDBLOCK);
        return -1;
    }
    memcpy(to, buffer_data(in), size);
    buffer_consume(in, size);
    return (ssize_t)size;
}

static ssize_t take_bytes(wslay_event_context_ptr frames, const uint8_t *data, size_t size,
                          int flags, void *context)
{
    (void)frames, (void)flags;
    buffer_append(&((struct websocket *)context)->out, data, size);
    return (ssize_t)size;
}

static int make_mask(wslay_event_context_ptr frames, uint8_t *mask, size_t size, void *context)
{
    (void)frames, (void)context;
    random_bytes(mask, size);
    return 0;
}

static bool is_whole(const uint8_t *parcel, size_t size)
{
    for (size_t taken; size; parcel += taken, size -= taken)
        if (!(taken = parcel_take(&(struct datagram){0}, (uint8_t *)parcel, size)))
            return false;
    return true;
}

/* The gateway's greeting, which is text, says nothing that the client config does not. */
static void take_message(wslay_event_context_ptr frames,
                         const struct wslay_event_on_msg_recv_arg *message, void *context)
{
    struct websocket *websocket = context;

    (void)frames;
    if (message->opcode != WSLAY_BINARY_FRAME)
        return;
    websocket->is_garbled |= !is_whole(message->msg, message->msg_length);
    if (!websocket->is_garbled)
        buffer_append(&websocket->arrived, message->msg, message->msg_length);
}

static void ask_for_upgrade(struct websocket *websocket, const struct origin *gateway)
{
    uint8_t nonce[KEY_BYTES], key[KEY_TEXT_SIZE], digest[SHA_DIGEST_LENGTH];
    char proof[KEY_TEXT_SIZE + sizeof ACCEPT_SUFFIX];

    random_bytes(nonce, sizeof nonce);
    EVP_EncodeBlock(key, nonce, sizeof nonce);
    snprintf(proof, sizeof proof, "%s" ACCEPT_SUFFIX, key);
    SHA1((const uint8_t *)proof, strlen(proof), digest);
    EVP_EncodeBlock((uint8_t *)websocket->accept, digest, sizeof digest);
    buffer_print(&websocket->out, "GET /.evenwire/cells HTTP/1.1\r\nHost: ");
    origin_write_authority(&websocket->out, gateway);
    buffer_print(&websocket->out,
                 "\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
                 "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: %s\r\n\r\n",
                 key);
}

void websocket_init(struct websocket *websocket, const struct origin *gateway)
{
    static const struct wslay_event_callbacks callbacks = {
        .recv_callback = give_bytes,
        .send_callback = take_bytes,
        .genmask_callback = make_mask,
        .on_msg_recv_callback = take_message,
    };

    *websocket = (struct websocket){0};
    if (wslay_event_context_client_init(&websocket->frames, &callbacks, websocket) != 0)
        abort();
    wslay_event_config_set_max_recv_msg_length(websocket->frames, PARCEL_MAX);
    http_init(&websocket->answer, HTTP_RESPONSE);
    ask_for_upgrade(websocket, gateway);
}

void websocket_free(struct websocket *websocket)
{
    wslay_event_context_free(websocket->frames);
    buffer_free(&websocket->in);
    buffer_free(&websocket->out);
    buffer_free(&websocket->parcel);
    buffer_free(&websocket->arrived);
}

static bool read_upgrade(struct websocket *websocket, struct error *error)
{
    struct http *answer = &websocket->answer;
    const uint8_t *head = buffer_data(&websocket->in);

    if (websocket->in.size > answer->size)
        http_feed(answer, head + answer->size, websocket->in.size - answer->size);
    if (!answer->head_done)
        return !answer->failed || failed(error, "it does not answer in HTTP");
    if (answer->parser.status_code != HTTP_STATUS_SWITCHING_PROTOCOLS)
        return failed(error, "it answers with status %u, and opens no WebSocket",
                      answer->parser.status_code);
    if (!http_field_is(answer, head, "upgrade", "websocket") ||
        !http_field_is(answer, head, "sec-websocket-accept", websocket->accept))
        return failed(error, "its answer to the upgrade is not a WebSocket's");
    buffer_consume(&websocket->in, answer->head_size);
    websocket->is_open = true;
    return true;
}

static bool explain_close(uint16_t code, struct error *error)
{
    static const struct {
        uint16_t code;
        const char *text;
    } refusals[] = {
        {4001, "the service is not public"},
        {4002, "the service has spent its daily budget"},
        {4003, "this address has reached one of its limits"},
        {4004, "it knows of no host that runs the service"},
    };

    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (code == refusals[i].code)
            return failed(error, "%s", refusals[i].text);
    return failed(error, "it closed the WebSocket with code %u", code);
}

bool websocket_read(struct websocket *websocket, struct error *error)
{
    wslay_event_context_ptr frames = websocket->frames;

    if (!websocket->is_open && !read_upgrade(websocket, error))
        return false;
    if (!websocket->is_open)
        return true;
    bool is_read = wslay_event_recv(frames) == 0 && wslay_event_send(frames) == 0;

    if (wslay_event_get_close_received(frames))
        return explain_close(wslay_event_get_status_code_received(frames), error);
    return (is_read && wslay_event_want_read(frames) && !websocket->is_garbled) ||
           failed(error, "it sent a message that is not a parcel of cells");
}

static void send_parcel(struct websocket *websocket)
{
    struct buffer *parcel = &websocket->parcel;
    struct wslay_event_msg message = {WSLAY_BINARY_FRAME, buffer_data(parcel), parcel->size};

    if (parcel->size && wslay_event_queue_msg(websocket->frames, &message) == 0)
        wslay_event_send(websocket->frames);
    buffer_consume(parcel, parcel->size);
}

void websocket_send(struct websocket *websocket, const struct batch *batch)
{
    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++)
        for (size_t i = 0; i < train->count; i++)
            while (!parcel_add(&websocket->parcel, train->data + i * train->size, train->size))
                send_parcel(websocket);
    send_parcel(websocket);
}

bool websocket_peek(struct websocket *websocket, struct datagram *datagram)
{
    return parcel_take(datagram, buffer_data(&websocket->arrived), websocket->arrived.size);
}

void websocket_drop(struct websocket *websocket)
{
    struct buffer *arrived = &websocket->arrived;

    buffer_consume(arrived,
                   parcel_take(&(struct datagram){0}, buffer_data(arrived), arrived->size));
}
