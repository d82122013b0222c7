#include "reader/reader.h"

#include "reader/conversation.h"

void reader_init(struct reader *reader, struct driver *driver, const struct reader_options *options)
{
    *reader = (struct reader){.options = *options, .driver = driver};
    video_init(&reader->clock, options->no_video_clock);
    reader->clock.step_down = options->video_step_down;
}

static void send_fetch(struct client *client, struct fetch *fetch, nanos now)
{
    const struct request *request = &fetch->request;
    struct call *call = &fetch->call;

    call->owner = fetch;
    if (!fetch->sid)
        client_call(client, call, request->hashes, request->message, request->size, now);
    else if (request->size && request->size + REQUEST_PREFIX_SIZE <= client->terms.request_bytes)
        client_cover_with(client, call, fetch->sid, request->hashes, request->message,
                          request->size, now);
    else
        client_cover(client, call, fetch->sid, now);
}

void reader_send_due(struct reader *reader, nanos now)
{
    for (struct fetch *fetch; (fetch = video_take_due(&reader->clock, now));)
        send_fetch(&reader->driver->client, fetch, now);
}

static void take_done_calls(struct reader *reader, nanos now)
{
    for (struct call *call; (call = driver_take_done(reader->driver));) {
        struct fetch *fetch = call->owner;
        struct http response;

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
    struct fetch *fetch = video_take_answer(&reader->clock);

    return fetch ? conversation_answer(fetch->asker, fetch) : NULL;
}

nanos reader_deadline(const struct reader *reader)
{
    return video_deadline(&reader->clock);
}

void reader_free(struct reader *reader, nanos now)
{
    take_done_calls(reader, now);
    video_free(&reader->clock);
}
