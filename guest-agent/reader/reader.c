#include "reader/reader.h"

#include "http/name.h"
#include "reader/conversation.h"
#include "reader/pages/answer.h"
#include "tunnel/crypto.h"

void reader_init(struct reader *reader, struct driver *driver, const struct reader_options *options)
{
    *reader = (struct reader){.options = *options, .driver = driver};
    video_init(&reader->clock, options->no_video_clock);
    reader->clock.step_down = options->video_step_down;
    pages_init(&reader->pages, &driver->client, &reader->clock);
    reader->pages.note_bundle = options->note_bundle;
}

/* A home says "entry" when the request's URL has already crossed the network outside the tunnel,
 * and "exact-entry" if exactly this target crossed it, over HTTP/1.1. */
static void hash_entry(uint8_t hash[NAME_HASH_SIZE], const struct request *request)
{
    struct http parsed;

    request_parse(&parsed, request);
    bool is_exact = http_field_is(&parsed, request->message, "evenwire", "exact-entry");

    if (is_exact || http_field_is(&parsed, request->message, "evenwire", "entry"))
        name_hash_reserved(hash, "entry");
    if (!is_exact)
        return;
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, "", 1, request->message + request->target.at, request->target.size);
    memcpy(hash + ENTRY_MARK_SIZE, digest + ENTRY_MARK_SIZE, NAME_HASH_SIZE - ENTRY_MARK_SIZE);
}

/* The name that picks the schedule has the site's query keys, which video's names never need. */
static void hash_name(uint8_t hashes[REQUEST_PREFIX_SIZE], const struct request *request,
                      const struct welcome *terms)
{
    const char *text = (const char *)request->message;
    struct buffer name = {0};

    name_write(&name, text + request->target.at, request->target.size, terms->query_keys);
    name_hashes(hashes, (const char *)name.memory, name.size, text + request->range.at,
                request->range.size);
    buffer_free(&name);
    if (request->view == VIEW_SHELL) {
        name_hash_reserved(hashes, "shell");
        name_hash_reserved(hashes + NAME_HASH_SIZE, "shell");
    } else if (request->has_body && terms->has_pages) {
        name_hash_reserved(hashes, "form");
    } else if (request->view == VIEW_PAGE && terms->has_pages) {
        hash_entry(hashes, request);
    }
}

static void send_request(struct client *client, struct fetch *fetch, nanos now)
{
    size_t room =
        client_room(client, fetch->call.has_body) - (fetch->sid ? REQUEST_PREFIX_SIZE : 0);
    uint8_t hashes[REQUEST_PREFIX_SIZE];
    struct request labelled;

    hash_name(hashes, &fetch->request, &client->terms);
    request_copy(&labelled, &fetch->request);
    token_label(&labelled, fetch->token);
    /* Without a site the field is optional, so a request may use all the room itself. */
    const struct request *request =
        labelled.size > room && !client->terms.has_pages ? &fetch->request : &labelled;

    if (!fetch->sid)
        client_call(client, &fetch->call, hashes, request->message,
                    request_needs_stand_in(&fetch->request) ? 0 : request->size, now);
    else if (request->size <= room)
        client_cover_with(client, &fetch->call, fetch->sid, hashes, request->message, request->size,
                          now);
    else
        client_cover(client, &fetch->call, fetch->sid, now);
    request_free(&labelled);
}

static void send_fetch(struct reader *reader, struct fetch *fetch, nanos now)
{
    fetch->call.owner = fetch;
    fetch->call.has_body = fetch->request.has_body && !fetch->sid;
    if (!fetch->request.size) {
        client_cover(&reader->driver->client, &fetch->call, fetch->sid, now);
        return;
    }
    if (fetch->sid)
        fetch->request.view = VIEW_FILE;
    if (!request_needs_stand_in(&fetch->request))
        fetch->token = tokens_take(&reader->tokens, &fetch->request, now);
    send_request(&reader->driver->client, fetch, now);
}

void reader_send_due(struct reader *reader, nanos now)
{
    /* New terms may have other query keys, and so other names. */
    if (!client_knows_terms(&reader->driver->client))
        return;
    for (struct fetch *fetch; (fetch = video_take_due(&reader->clock, now));)
        send_fetch(reader, fetch, now);
}

/* In a site, whatever a tunnel was carrying when it was lost leaves once more, on the next tunnel.
 * A video's slot is the exception, since it has a time of its own. No secret plays a part in this.
 */
static bool repeat_if_lost(struct reader *reader, struct fetch *fetch, nanos now)
{
    if (fetch->call.verdict != VERDICT_TUNNEL_LOST || fetch->was_lost || fetch->sid ||
        !reader->driver->client.terms.has_pages)
        return false;
    fetch->was_lost = fetch->request.is_repeat = true;
    video_repeat(&reader->clock, fetch, now);
    return true;
}

static void take_done_calls(struct reader *reader, nanos now)
{
    for (struct call *call; (call = driver_take_done(reader->driver));) {
        struct fetch *fetch = call->owner;
        struct http response;
        bool is_stand_in = request_needs_stand_in(&fetch->request);

        if (fetch->request.size && !is_stand_in)
            tokens_settle(&reader->tokens, &fetch->request, fetch->token, call->verdict, now);
        if (repeat_if_lost(reader, fetch, now))
            continue;
        if (is_stand_in) {
            call->verdict = VERDICT_TUNNEL_LOST;
            call->body_size = 0;
        }
        if (fetch->request.view == VIEW_FILE)
            answer_unwrap(fetch);
        if (fetch->sid && call->verdict == VERDICT_OK) {
            fetch_read_head(fetch, &response, false);
            fetch->refused = response.parser.status_code >= HTTP_STATUS_BAD_REQUEST;
        }
        video_arrived(&reader->clock, fetch, now);
    }
}

void *reader_take_answered(struct reader *reader, nanos now)
{
    take_done_calls(reader, now);
    struct fetch *fetch = pages_take_answer(&reader->pages, now);

    return fetch ? conversation_answer(fetch->asker, fetch) : NULL;
}

nanos reader_deadline(const struct reader *reader)
{
    return client_knows_terms(&reader->driver->client) ? video_deadline(&reader->clock) : NEVER;
}

void reader_free(struct reader *reader, nanos now)
{
    take_done_calls(reader, now);
    video_free(&reader->clock);
    pages_free(&reader->pages);
}
