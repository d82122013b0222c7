#include "gpace/stitch.h"

#include "gpace/compose.h"

#include <inttypes.h>

struct stitch *stitch_new(const struct request *request, struct layout *layout)
{
    struct stitch *stitch = NEW(struct stitch);

    stitch->asked = *request;
    stitch->layout = layout_hold(layout);
    stitch->at = request_bytes(request).first;
    return stitch;
}

void stitch_free(struct stitch *stitch)
{
    if (!stitch)
        return;
    request_free(&stitch->asked);
    layout_release(stitch->layout);
    buffer_free(&stitch->unsent);
    free(stitch);
}

/* The index stands in where nothing else is known, because it says where the file ends. */
static struct bytes next_piece(const struct stitch *stitch)
{
    const struct layout *layout = stitch->layout;
    struct bytes piece = layout_piece_at(layout, stitch->at);

    if (stitch->is_document)
        return (struct bytes){stitch->at, layout->bounds[layout->segments]};
    return piece.end ? piece : layout->index;
}

void stitch_request(const struct stitch *stitch, struct request *request)
{
    request_copy(request, &stitch->asked);
    request_set_bytes(request, next_piece(stitch));
}

static void finish(struct fetch *fetch)
{
    stitch_free(fetch->rest);
    fetch->rest = NULL;
}

static void refuse(struct fetch *fetch, llhttp_status_t status, const char *code, const char *text)
{
    struct buffer refusal = {0};

    http_refusal(&refusal, status, code, text, false);
    fetch_answer_with(fetch, &refusal);
    finish(fetch);
}

static void refuse_mismatch(struct fetch *fetch)
{
    refuse(fetch, HTTP_STATUS_BAD_GATEWAY, "bad-manifest",
           "This file is not as its manifest's SegmentBase describes it, or the server ignores "
           "Range. Run `evenwire scan` on the site to learn which.");
}

/* Once the head has been sent, only closing the connection can tell the reader of a failure. */
static void fail(struct fetch *fetch, unsigned status)
{
    if (fetch->rest->head_sent)
        fetch_cut_off(fetch);
    else if (fetch->call.verdict == VERDICT_OK && status < HTTP_STATUS_MULTIPLE_CHOICES)
        refuse_mismatch(fetch);
    finish(fetch);
}

static void add_head(struct buffer *message, const struct stitch *stitch,
                     const struct response *model, uint64_t end)
{
    uint64_t first = request_bytes(&stitch->asked).first;
    bool is_ranged = stitch->asked.range.size;

    compose_head(message, model, is_ranged ? "206 Partial Content" : "200 OK", end - first);
    if (is_ranged)
        buffer_print(message, "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n", first,
                     end - 1, end);
    buffer_print(message, "Connection: close\r\n\r\n");
}

static void send_unsent(struct fetch *fetch, const struct response *model, uint64_t end)
{
    struct stitch *stitch = fetch->rest;
    struct buffer message = {0};

    if (!stitch->head_sent)
        add_head(&message, stitch, model, end);
    stitch->head_sent = true;
    buffer_append(&message, buffer_data(&stitch->unsent), stitch->unsent.size);
    buffer_free(&stitch->unsent);
    fetch_answer_with(fetch, &message);
    fetch->verbatim = true;
    if (stitch->at == end)
        finish(fetch);
}

static bool add_piece(struct fetch *fetch, const struct response *response, struct bytes piece)
{
    struct stitch *stitch = fetch->rest;
    struct layout *layout = stitch->layout;
    const uint8_t *data = buffer_data(&response->body);

    if (stitch->at < piece.end) {
        buffer_append(&stitch->unsent, data + (stitch->at - piece.first), piece.end - stitch->at);
        stitch->at = piece.end;
    }
    if (piece.end <= layout->index.first)
        return false;
    layout_read_index(layout, data, response->body.size);
    stitch->is_document =
        layout->segments && piece.first >= layout->bounds[0] && !fetch->call.period_us;
    if (!layout->segments)
        refuse_mismatch(fetch);
    else if (request_bytes(&stitch->asked).first >= layout->bounds[layout->segments])
        refuse(fetch, HTTP_STATUS_RANGE_NOT_SATISFIABLE, "past-the-end",
               "The range starts after the file's last segment. Ask for an earlier one.");
    else
        send_unsent(fetch, response, layout->bounds[layout->segments]);
    return true;
}

bool stitch_take(struct fetch *fetch)
{
    struct bytes piece = request_bytes(&fetch->request);
    struct response response;
    bool ready = true;

    if (fetch->call.verdict != VERDICT_OK || !fetch->call.body_size) {
        fail(fetch, 0);
        return true;
    }
    if (response_read(&response, fetch->call.body, fetch->call.body_size) &&
        response.parsed.parser.status_code == HTTP_STATUS_PARTIAL_CONTENT &&
        piece.end != TO_THE_END && response.body.size == piece.end - piece.first)
        ready = add_piece(fetch, &response, piece);
    else
        fail(fetch, response.parsed.parser.status_code);
    buffer_free(&response.body);
    return ready;
}
