#include "browser/answers.h"

#include "browser/script.h"
#include "reader/conversation.h"

/* A longer piece would keep the tunnel's next acknowledgement waiting. */
#define PIECE_MAX MIB

enum progress {
    PROGRESS_MORE,
    PROGRESS_WAITING, /* until script_answered */
    PROGRESS_ENDED,
    PROGRESS_BROKEN,
};

struct answer {
    LIST_ENTRY(answer) link;
    struct conversation *conversation;
    struct http response;
    struct buffer head, body;
    bool is_dropped;
};

static LIST_HEAD(, answer) answers;

/* `request` is one whole HTTP/1 request, or the head of one that is too large. */
struct answer *EXPORT(ask)(struct reader *reader, const uint8_t *request, size_t size, bool is_head,
                           double now)
{
    struct answer *answer = NEW(struct answer);

    http_init(&answer->response, HTTP_RESPONSE);
    answer->response.answers_head = is_head;
    answer->response.body = &answer->body;
    answer->conversation = conversation_new(reader, answer);
    LIST_INSERT_HEAD(&answers, answer, link);
    conversation_receive(answer->conversation, request, size, from_ms(now));
    return answer;
}

static void pass_head(const struct http *response, const uint8_t *head)
{
    for (size_t i = 0; i < response->field_count; i++) {
        const struct field *field = &response->fields[i];

        if (!http_hop_by_hop(response, head, field))
            script_field(head + field->name.at, field->name.size, head + field->value.at,
                         field->value.size);
    }
    script_status(response->parser.status_code);
}

static void pass_piece(struct answer *answer, const uint8_t *piece, size_t size)
{
    struct http *response = &answer->response;
    bool had_head = response->head_done;

    http_feed(response, piece, size);
    if (!had_head)
        buffer_append(&answer->head, piece, response->head_size - answer->head.size);
    if (!had_head && response->head_done)
        pass_head(response, buffer_data(&answer->head));
    if (answer->body.size)
        script_body(buffer_data(&answer->body), answer->body.size);
    buffer_consume(&answer->body, answer->body.size);
}

enum progress EXPORT(read)(struct answer *answer, double now)
{
    enum phase phase = conversation_phase(answer->conversation);
    size_t size;

    if (phase == PHASE_WAITING)
        return PROGRESS_WAITING;
    if (phase != PHASE_WRITING) {
        http_feed(&answer->response, (const uint8_t *)"", 0);
        return answer->response.done ? PROGRESS_ENDED : PROGRESS_BROKEN;
    }
    const uint8_t *output = conversation_output(answer->conversation, &size);

    size = MIN(size, PIECE_MAX);
    if (size)
        pass_piece(answer, output, size);
    conversation_sent(answer->conversation, size, from_ms(now));
    return PROGRESS_MORE;
}

/* The script is done with it. An exchange that has begun still runs to its end. */
void EXPORT(drop)(struct answer *answer)
{
    if (conversation_phase(answer->conversation) == PHASE_WAITING) {
        conversation_abandon(answer->conversation);
        answer->is_dropped = true;
        return;
    }
    LIST_REMOVE(answer, link);
    conversation_free(answer->conversation);
    buffer_free(&answer->head);
    buffer_free(&answer->body);
    free(answer);
}

void answers_announce(struct reader *reader, nanos now)
{
    for (struct answer *answer; (answer = reader_take_answered(reader, now));)
        answer->is_dropped ? home_drop(answer) : script_answered(answer);
}

/* The script stores the bundle. The page itself is never asked for again and may be private, so it
 * is blanked first. */
void answers_note_bundle(const void *asker, const struct kept *kept)
{
    const struct bundle *bundle = &kept->bundle;
    struct answer *answer;

    LIST_FOREACH (answer, &answers, link)
        if (answer->conversation == asker)
            break;
    if (answer && (answer->is_dropped || !bundle->chain_count))
        return;
    uint8_t *copy = duplicate(kept->bytes, kept->packed_size);

    for (const struct bundle_part *part = bundle->parts; part < bundle->parts + bundle->chain_count;
         part++)
        memset(copy + (part->packed - kept->bytes), 0, part->packed_size);
    script_bundled(answer, copy, kept->packed_size);
    free(copy);
}
