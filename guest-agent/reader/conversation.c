#include "reader/conversation.h"

#include "http/origin.h"
#include "reader/reader.h"

#include <stdio.h>

enum {
    /* The room that a schedule set leaves for a head, unless its header_bytes says otherwise. */
    USUAL_HEAD_SIZE = 2048,
};

struct conversation {
    struct reader *reader;
    void *owner;
    enum phase phase;

    struct buffer input;
    struct http request;
    bool continued, is_head, keep_alive;

    struct fetch *fetch;
    struct buffer refusal;
    const uint8_t *unwritten;
    size_t unwritten_size;
    bool is_interim;   /* the output is a 100 Continue, after which the request goes on */
    bool body_follows; /* the output is only the head */
};

struct conversation *conversation_new(struct reader *reader, void *owner)
{
    struct conversation *conversation = NEW(struct conversation);

    conversation->reader = reader;
    conversation->owner = owner;
    http_init(&conversation->request, HTTP_REQUEST);
    return conversation;
}

static void forget_response(struct conversation *conversation)
{
    if (conversation->fetch)
        fetch_free(conversation->fetch);
    conversation->fetch = NULL;
    buffer_free(&conversation->refusal);
}

void conversation_free(struct conversation *conversation)
{
    forget_response(conversation);
    buffer_free(&conversation->input);
    free(conversation);
}

enum phase conversation_phase(const struct conversation *conversation)
{
    return conversation->phase;
}

static void respond(struct conversation *conversation, const void *response, size_t size)
{
    conversation->unwritten = response;
    conversation->unwritten_size = size;
    conversation->phase = PHASE_WRITING;
}

static void refuse(struct conversation *conversation, llhttp_status_t status, const char *code,
                   const char *text)
{
    http_refusal(&conversation->refusal, status, code, text, conversation->is_head);
    conversation->keep_alive = false;
    respond(conversation, buffer_data(&conversation->refusal), conversation->refusal.size);
}

static const char *explain_size(const struct conversation *conversation)
{
    const struct http *request = &conversation->request;

    if (!conversation->reader->driver->client.terms.has_pages)
        return verdict_text(VERDICT_REQUEST_TOO_LARGE);
    if (request->head_done && (request->stated_length || request->size > request->head_size))
        return "This form or upload is larger than the site allows. Send less at once, or ask the "
               "site's owner to deploy with a larger form_bytes.";
    return "This request's address and cookies are larger than the site allows. Clear the site's "
           "cookies, or ask its owner to deploy with a larger view_bytes.";
}

static void refuse_with(struct conversation *conversation, enum verdict verdict)
{
    if (verdict == VERDICT_REQUEST_TOO_LARGE)
        refuse(conversation, HTTP_STATUS_PAYLOAD_TOO_LARGE, verdict_code(verdict),
               explain_size(conversation));
    else
        refuse(conversation, HTTP_STATUS_BAD_GATEWAY, verdict_code(verdict), verdict_text(verdict));
}

/* Requests. */

static void ask(struct conversation *conversation, nanos now)
{
    const struct http *request = &conversation->request;

    conversation->keep_alive = request->keep_alive;
    conversation->phase = PHASE_WAITING;
    pages_ask(&conversation->reader->pages, request, buffer_data(&conversation->input),
              conversation, now);
    buffer_consume(&conversation->input, request->size);
}

static bool too_large(const struct conversation *conversation)
{
    const struct http *request = &conversation->request;
    uint64_t limit = conversation->reader->driver->client.terms.request_bytes;

    return request->head_too_large || request->size > limit ||
           request->stated_length > limit - request->head_size;
}

static bool wants_stream(const struct conversation *conversation)
{
    const struct http *request = &conversation->request;
    const uint8_t *message = buffer_data(&conversation->input);

    return request->parser.method == HTTP_CONNECT ||
           http_field_is(request, message, "upgrade", "websocket") ||
           http_field_is(request, message, "accept", "text/event-stream");
}

/* The tunnel carries whole messages, so the server's own 100 Continue would come too late. */
static void invite_body(struct conversation *conversation)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";

    if (conversation->continued ||
        !http_field_is(&conversation->request, buffer_data(&conversation->input), "expect",
                       "100-continue"))
        return;
    conversation->continued = conversation->is_interim = true;
    respond(conversation, go_on, sizeof go_on - 1);
}

static void refuse_malformed(struct conversation *conversation)
{
    refuse(conversation, HTTP_STATUS_BAD_REQUEST, "not-http",
           "This is not a well-formed HTTP/1 request. TLS and other protocols need a service in "
           "constant mode.");
}

static const char *refuse_host(const struct reader_options *options, const char *host)
{
    return options->refuse_host ? options->refuse_host(options->context, host) : NULL;
}

static void take_headed(struct conversation *conversation, nanos now)
{
    struct origin asked;
    bool has_origin =
        origin_of_request(&asked, &conversation->request, buffer_data(&conversation->input));
    const char *foreign =
        has_origin ? refuse_host(&conversation->reader->options, asked.host) : NULL;

    if (wants_stream(conversation))
        refuse(conversation, HTTP_STATUS_NOT_IMPLEMENTED, "needs-constant-mode",
               "WebSocket, event streams and CONNECT need a service in constant mode.");
    else if (!has_origin)
        refuse_malformed(conversation);
    else if (foreign)
        refuse(conversation, HTTP_STATUS_MISDIRECTED_REQUEST, "foreign-host", foreign);
    else if (conversation->request.done)
        ask(conversation, now);
    else
        invite_body(conversation);
}

static void parse_input(struct conversation *conversation, nanos now)
{
    struct http *request = &conversation->request;

    if (conversation->input.size == request->size)
        return;
    http_feed(request, buffer_data(&conversation->input) + request->size,
              conversation->input.size - request->size);
    conversation->is_head = request->head_done && request->parser.method == HTTP_HEAD;
    if (too_large(conversation))
        refuse_with(conversation, VERDICT_REQUEST_TOO_LARGE);
    else if (request->failed)
        refuse_malformed(conversation);
    else if (request->head_done)
        take_headed(conversation, now);
}

void conversation_receive(struct conversation *conversation, const uint8_t *data, size_t size,
                          nanos now)
{
    if (conversation->phase == PHASE_ENDED)
        return;
    buffer_append(&conversation->input, data, size);
    if (conversation->phase == PHASE_READING)
        parse_input(conversation, now);
}

void conversation_abandon(struct conversation *conversation)
{
    video_abandon(&conversation->reader->clock, conversation);
}

/* Responses. */

/* Whether a response was too large because of its head, judged by the part that arrived. */
static bool head_overran(const struct http *response, const struct call *call)
{
    size_t room = call->response.capacity;

    if (response->failed || response->stated_length > room)
        return false;
    return response->head_size > USUAL_HEAD_SIZE ||
           (!response->head_done && call->body_size + RESPONSE_PREFIX_SIZE == room);
}

static void refuse_head(struct conversation *conversation, const struct http *response)
{
    char text[320];

    snprintf(text, sizeof text,
             "The response does not fit its schedule, and its head alone has %s%zu bytes. The "
             "server must send smaller fields, such as cookies, or the service needs schedules "
             "with a larger header_bytes. If header_bytes covers this head, the body has grown.",
             response->head_done ? "" : "over ", response->head_size);
    refuse(conversation, HTTP_STATUS_BAD_GATEWAY, "head-too-large", text);
}

void *conversation_answer(struct conversation *conversation, struct fetch *fetch)
{
    const struct call *call = &fetch->call;
    struct http response;

    conversation->fetch = fetch;
    fetch_read_head(fetch, &response, conversation->is_head);
    conversation->keep_alive &= response.keep_alive && !fetch->verbatim;
    conversation->body_follows = fetch->head.size && call->body_size;
    if (fetch->head.size)
        respond(conversation, buffer_data(&fetch->head), fetch->head.size);
    else if (call->verdict == VERDICT_OK)
        respond(conversation, call->body, call->body_size);
    else if (call->verdict == VERDICT_TOO_LARGE && head_overran(&response, call))
        refuse_head(conversation, &response);
    else
        refuse_with(conversation, call->verdict);
    return conversation->owner;
}

const uint8_t *conversation_output(const struct conversation *conversation, size_t *size)
{
    *size = conversation->unwritten_size;
    return conversation->unwritten;
}

static void await_next_piece(struct conversation *conversation, nanos now)
{
    struct fetch *piece = conversation->fetch;

    conversation->fetch = NULL;
    conversation->phase = PHASE_WAITING;
    video_read_on(&conversation->reader->clock, piece, now);
}

static void end_response(struct conversation *conversation)
{
    forget_response(conversation);
    http_init(&conversation->request, HTTP_REQUEST);
    conversation->continued = false;
    conversation->phase = conversation->keep_alive ? PHASE_READING : PHASE_ENDED;
}

void conversation_sent(struct conversation *conversation, size_t size, nanos now)
{
    conversation->unwritten += size;
    conversation->unwritten_size -= size;
    if (conversation->unwritten_size)
        return;
    if (conversation->is_interim)
        conversation->phase = PHASE_READING;
    else if (conversation->body_follows)
        respond(conversation, conversation->fetch->call.body, conversation->fetch->call.body_size);
    else if (conversation->fetch && conversation->fetch->rest)
        await_next_piece(conversation, now);
    else
        end_response(conversation);
    conversation->is_interim = conversation->body_follows = false;
    if (conversation->phase == PHASE_READING)
        parse_input(conversation, now);
}
