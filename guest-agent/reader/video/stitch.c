#include "reader/video/stitch.h"

#include "http/compose.h"

#include <inttypes.h>

static uint64_t segments_end(const struct stitch *stitch)
{
    return stitch->layout->bounds[stitch->layout->segments];
}

/* If no known piece holds the next byte, the index is fetched, because it says where the segments
 * lie. */
static struct bytes next_piece(const struct stitch *stitch)
{
    struct bytes piece = layout_piece_at(stitch->layout, stitch->at);

    if (stitch->is_document)
        return (struct bytes){stitch->at, stitch->size};
    if (stitch->wants_trailer)
        return (struct bytes){segments_end(stitch), stitch->size};
    return piece.end ? piece : stitch->layout->index;
}

static void finish(struct fetch *fetch)
{
    stitch_free(fetch->rest);
    fetch->rest = NULL;
}

void stitch_ask(struct fetch *fetch)
{
    request_copy(&fetch->request, &fetch->rest->asked);
    if (fetch->rest->is_mistaken)
        finish(fetch);
    else
        request_set_bytes(&fetch->request, next_piece(fetch->rest));
}

/* The size of the whole file, or 0 if the response is not exactly `piece` of it. */
static uint64_t size_around(const struct response *response, struct bytes piece)
{
    const struct field *range = http_field(&response->parsed, response->message, "content-range");

    if (!range || response->parsed.parser.status_code != HTTP_STATUS_PARTIAL_CONTENT ||
        response->body.size != piece.end - piece.first)
        return 0;
    char *text = http_span_text(range->value, response->message), *slash = strchr(text, '/');
    uint64_t size = slash ? strtoull(slash + 1, NULL, 10) : 0;

    free(text);
    return size <= BYTE_OFFSET_MAX ? size : 0;
}

/* Whether the asker's own request might fare better. A redirect or another error would only be
 * repeated. */
static bool may_hold_file(const struct response *response)
{
    unsigned status = response->parsed.parser.status_code;

    return status < HTTP_STATUS_MULTIPLE_CHOICES || status == HTTP_STATUS_RANGE_NOT_SATISFIABLE;
}

static void move_to_end(struct buffer *to, struct buffer *from)
{
    buffer_append(to, buffer_data(from), from->size);
    buffer_free(from);
}

static void add_head(struct stitch *stitch, const struct response *model, uint64_t size)
{
    uint64_t first = request_bytes(&stitch->asked).first;
    bool is_ranged = stitch->asked.range.size;
    struct buffer message = {0};

    compose_head(&message, model, is_ranged ? "206 Partial Content" : "200 OK", size - first);
    if (is_ranged)
        buffer_print(&message, "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n",
                     first, size - 1, size);
    buffer_print(&message, "Connection: close\r\n\r\n");
    move_to_end(&message, &stitch->unsent);
    stitch->unsent = message;
    stitch->size = size;
}

/* If the trailer could not be fetched, the response ends short of its stated length. */
static void send_unsent(struct fetch *fetch)
{
    struct stitch *stitch = fetch->rest;
    bool is_last = stitch->at == (stitch->is_document ? stitch->size : segments_end(stitch));

    if (is_last && !stitch->is_document)
        move_to_end(&stitch->unsent, &stitch->trailer);
    fetch_answer_with(fetch, &stitch->unsent);
    stitch->unsent = (struct buffer){0};
    fetch->verbatim = true;
    if (is_last)
        finish(fetch);
}

static bool add_piece(struct fetch *fetch, const struct response *response, uint64_t size)
{
    struct stitch *stitch = fetch->rest;
    struct layout *layout = stitch->layout;
    struct bytes piece = request_bytes(&fetch->request);
    const uint8_t *data = buffer_data(&response->body);

    if (stitch->at < piece.end) {
        buffer_append(&stitch->unsent, data + (stitch->at - piece.first),
                      (size_t)(piece.end - stitch->at));
        stitch->at = piece.end;
    }
    if (piece.end <= layout->index.first)
        return false;
    layout_read_index(layout, data, response->body.size);
    stitch->is_mistaken = !layout->segments || size < segments_end(stitch) ||
                          request_bytes(&stitch->asked).first >= segments_end(stitch);
    if (stitch->is_mistaken)
        return false;
    stitch->is_document = piece.first >= layout->bounds[0] && !fetch->call.period_us;
    if (!stitch->size) {
        add_head(stitch, response, size);
        /* The trailer is fetched at the start, because after the last segment it would show the
         * title's length. */
        stitch->wants_trailer = !stitch->is_document && size > segments_end(stitch);
    }
    if (stitch->wants_trailer)
        return false;
    send_unsent(fetch);
    return true;
}

bool stitch_take(struct fetch *fetch)
{
    struct stitch *stitch = fetch->rest;
    struct response response = {0};
    bool answered = fetch->call.verdict == VERDICT_OK && fetch->call.body_size, ready = true;
    uint64_t size = answered && response_read(&response, fetch->call.body, fetch->call.body_size)
                        ? size_around(&response, request_bytes(&fetch->request))
                        : 0;

    if (stitch->wants_trailer) {
        stitch->wants_trailer = false;
        if (size == stitch->size)
            move_to_end(&stitch->trailer, &response.body);
        send_unsent(fetch);
    } else if (stitch->size && size != stitch->size) {
        /* Once the head has been sent, only closing the connection can tell of a failure. */
        fetch_cut_off(fetch);
    } else if (size) {
        ready = add_piece(fetch, &response, size);
    } else if (answered && may_hold_file(&response)) {
        stitch->is_mistaken = true;
        ready = false;
    } else {
        finish(fetch);
    }
    buffer_free(&response.body);
    return ready;
}
