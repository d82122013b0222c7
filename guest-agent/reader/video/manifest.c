#include "reader/video/manifest.h"

#include "http/compose.h"
#include "reader/video/mpd.h"
#include "reader/video/playlist.h"

void manifest_prepare(struct request *request)
{
    static const char *const omitted[] = {
        "accept-encoding", "if-modified-since", "if-none-match", "if-range", "range", NULL,
    };

    request_rewrite(request, omitted, "Accept-Encoding: identity\r\n");
}

static bool is_encoded(const struct response *response)
{
    return http_field(&response->parsed, response->message, "content-encoding") &&
           !http_field_is(&response->parsed, response->message, "content-encoding", "identity");
}

/* Whether the body is no manifest, judged by its first character after any byte order mark, spaces
 * and the zeros of UTF-16. */
static bool is_other_file(const struct response *response, enum manifest kind)
{
    static const char skipped[] = "\xEF\xBB\xBF\xFE\xFF \t\r\n";
    const uint8_t *at = buffer_data(&response->body), *end = at + response->body.size;

    while (at < end && memchr(skipped, *at, sizeof skipped))
        at++;
    return !is_encoded(response) && (at == end || *at != (kind == MANIFEST_HLS ? '#' : '<'));
}

static bool cut_body(struct buffer *cut, const struct request *request, const struct buffer *body,
                     unsigned step, struct layouts *layouts)
{
    const char *text = (const char *)buffer_data(body);

    if (!body->size)
        return true;
    if (request->manifest == MANIFEST_HLS)
        return playlist_cut(cut, text, body->size, step);
    char *target = http_span_text(request->target, request->message);
    bool done = mpd_cut(cut, text, body->size, step, target, layouts);

    free(target);
    return done;
}

static void refuse(struct fetch *fetch, const char *text)
{
    struct buffer refusal = {0};

    http_refusal(&refusal, HTTP_STATUS_BAD_GATEWAY, "bad-manifest", text, false);
    fetch_answer_with(fetch, &refusal);
}

void manifest_cut(struct fetch *fetch, unsigned step, struct layouts *layouts)
{
    struct buffer cut = {0}, message = {0};
    struct response response;

    if (fetch->call.verdict != VERDICT_OK || !fetch->call.body_size)
        return;
    /* Twice the limit leaves room for the head and for the framing of chunks. */
    bool whole = response_read(&response, fetch->call.body,
                               MIN(fetch->call.body_size, 2 * MANIFEST_BYTES_MAX));

    if (response.parsed.parser.status_code >= HTTP_STATUS_MULTIPLE_CHOICES ||
        (response.body.size > MANIFEST_BYTES_MAX &&
         is_other_file(&response, fetch->request.manifest))) {
        /* A redirect or an error holds no manifest, and another file may have a manifest's name. */
    } else if (!whole || response.body.size > MANIFEST_BYTES_MAX) {
        refuse(fetch, "This manifest is cut short, or is over 16 MiB. Package the title again.");
    } else if (is_encoded(&response)) {
        refuse(fetch,
               "The server compressed this manifest unasked, so it cannot be cut down to one "
               "rendition. Store it uncompressed, or have the server honour Accept-Encoding: "
               "identity.");
    } else if (!cut_body(&cut, &fetch->request, &response.body, step, layouts)) {
        refuse(fetch,
               "This manifest is malformed or too intricate, so it cannot be cut down to one "
               "rendition. Run `evenwire scan` on the site to learn why.");
    } else if (cut.size != response.body.size) {
        compose_head(&message, &response, "200 OK", cut.size);
        buffer_print(&message, "\r\n");
        buffer_append(&message, buffer_data(&cut), cut.size);
        fetch_answer_with(fetch, &message);
    }
    buffer_free(&cut);
    buffer_free(&response.body);
}
