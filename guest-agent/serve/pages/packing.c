#include "serve/pages/packing.h"

#include "http/bundle.h"
#include "http/compose.h"
#include "io/text.h"
#include "serve/bytes.h"
#include "serve/pages/edits.h"
#include "serve/pages/markup.h"

enum {
    /* What a bundle of one part adds to it, if the target is of a usual length. */
    FILE_OVERHEAD = 256,
};

/* The fields that each purpose adds to those that it leaves out. A schedule has little room for a
 * resource's head, and no conditional request for one ever reaches the server. */
static const char *const omitted[] = {
    [PURPOSE_FILE] = "content-length transfer-encoding trailer content-digest content-md5 digest",
    [PURPOSE_CHAIN] = "connection accept-ranges etag",
    [PURPOSE_RESOURCE] = "date server last-modified expires age vary via pragma x-powered-by link",
    [PURPOSE_SHELL] = "set-cookie",
};

bool is_redirect(const struct http *response, const uint8_t *message)
{
    unsigned status = response->parser.status_code;

    return ((status >= HTTP_STATUS_MOVED_PERMANENTLY && status <= HTTP_STATUS_SEE_OTHER) ||
            status == HTTP_STATUS_TEMPORARY_REDIRECT || status == HTTP_STATUS_PERMANENT_REDIRECT) &&
           http_field(response, message, "location");
}

static bool is_omitted(const char *name, const char *value, enum purpose purpose, bool inflated)
{
    for (enum purpose each = PURPOSE_FILE; each <= purpose; each++)
        if (words_include(omitted[each], name, strlen(name)))
            return true;
    if (strcasecmp(name, "link") == 0)
        return strcasestr(value, "preconnect") || strcasestr(value, "dns-prefetch");
    return inflated && strcasecmp(name, "content-encoding") == 0;
}

static void write_head(struct packing *packing, const struct response *response, bool inflated)
{
    const struct http *parsed = &response->parsed;

    buffer_print(&packing->head, "HTTP/1.1 %03u %.*s\r\n", parsed->parser.status_code,
                 (int)parsed->reason.size, response->message + parsed->reason.at);
    for (size_t i = 0; i < parsed->field_count; i++) {
        char *name = http_span_text(parsed->fields[i].name, response->message);
        char *value = http_span_text(parsed->fields[i].value, response->message);

        if (!is_omitted(name, value, packing->purpose, inflated))
            buffer_print(&packing->head, "%s: %s\r\n", name, value);
        free(name);
        free(value);
    }
    buffer_print(&packing->head, "Content-Length: %zu\r\n\r\n", packing->packed.size);
}

static void write_names(struct buffer *manner, const struct origin *origins, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_print(manner, " %s:%u", origins[i].host, origins[i].port);
}

/* The site's names are left out where they play no part, since they can differ between readers. */
static void write_manner(struct buffer *manner, const struct packing *packing, enum media media,
                         bool edited)
{
    const struct site *site = &packing->site;

    if (!edited)
        return;
    buffer_print(manner, "%u %s", media, packing->scanned ? packing->scanned : "");
    buffer_append(manner, buffer_data(&packing->allowed), packing->allowed.size);
    write_names(manner, &site->shown, 1);
    write_names(manner, site->server, SERVER_NAMES);
    write_names(manner, site->origins, site->origin_count);
}

static struct markup markup_of(struct packing *packing, struct buffer *body)
{
    return (struct markup){&packing->site, buffer_text(&packing->allowed), buffer_text(body),
                           body->size};
}

/* A page that is past the parser's limits stays as it is. */
static void edit(struct packing *packing, struct buffer *body, enum media media)
{
    struct markup markup = markup_of(packing, body);
    struct edits edits = {markup.site, markup.text, markup.size};
    struct buffer edited = {0};

    if (media == MEDIA_CSS) {
        edits_make_local(&edits, edits.text, edits.size, URLS_CSS);
        edits_apply(&edited, &edits);
    } else if (!markup_edit(&edited, &markup, packing->scanned, &packing->packed.references)) {
        say("a page is past the limits of the HTML parser, so it is sent as the server wrote it");
        return;
    }
    buffer_move(body, &edited);
}

static bool needs_editing(struct packing *packing, struct buffer *body, enum media media)
{
    if (packing->purpose == PURPOSE_FILE || media > MEDIA_CSS)
        return false;
    struct markup markup = markup_of(packing, body);

    if (media == MEDIA_CSS)
        return text_names_site(markup.site, markup.text, markup.size);
    return packing->scanned || markup_may_change(&markup);
}

static void pack_whole(struct packed *packed, const struct buffer *body)
{
    packed->size = body->size;
    bundle_pack(&packed->bytes, buffer_data(body), body->size);
}

static void pack(struct packing *packing, struct buffer *body, enum media media, struct memo *memo)
{
    struct packed *packed = &packing->packed;
    bool edited = needs_editing(packing, body, media);
    struct buffer manner = {0};
    uint8_t key[DIGEST_SIZE];

    write_manner(&manner, packing, media, edited);
    memo_key(memo, key, &manner, body);
    buffer_free(&manner);
    if (memo_find(memo, key, packed))
        return;
    if (edited)
        edit(packing, body, media);
    pack_whole(packed, body);
    memo_add(memo, key, packed);
}

static void take_body(struct packing *packing, struct buffer *body, enum media media,
                      struct memo *memo)
{
    if (packing->ahead.found) {
        packing->failed = !ahead_read(&packing->ahead, &packing->packed, packing->scanned);
        return;
    }
    if (body->size && media != MEDIA_COMPRESSED) {
        pack(packing, body, media, memo);
        return;
    }
    packing->packed.size = body->size;
    buffer_append(&packing->packed.bytes, buffer_data(body), body->size);
}

/* Some servers compress whatever the request says, and less well than the schedule assumes. */
static void rewrite(struct packing *packing, struct memo *memo)
{
    struct response response;

    response_read(&response, buffer_data(&packing->message), packing->message.size);
    bool encoded = http_field(&response.parsed, response.message, "content-encoding");
    bool inflated = encoded && media_inflate(&response.body, PACKING_SIZE_MAX);

    /* Nobody sees these bodies, and a schedule has no room for them. */
    if (is_redirect(&response.parsed, response.message) ||
        (packing->purpose >= PURPOSE_RESOURCE &&
         response.parsed.parser.status_code == HTTP_STATUS_NOT_FOUND))
        buffer_free(&response.body);
    take_body(packing, &response.body,
              encoded && !inflated ? MEDIA_BINARY : media_of(&response.parsed, response.message),
              memo);
    write_head(packing, &response, inflated);
    buffer_free(&response.body);
}

/* Returns false if the server's own compression makes the response too large to keep as it is. */
static bool keep(struct packing *packing, struct memo *memo)
{
    struct buffer *message = &packing->message;
    struct http parsed;

    http_init(&parsed, HTTP_RESPONSE);
    parsed.answers_head = true;
    http_feed(&parsed, buffer_data(message), message->size);
    if (http_field(&parsed, buffer_data(message), "content-encoding") &&
        parsed.parser.status_code == HTTP_STATUS_OK && parsed.head_size < message->size &&
        message->size + FILE_OVERHEAD > packing->room)
        return false;
    enum media media = media_of(&parsed, buffer_data(message));

    buffer_append(&packing->head, buffer_data(message), parsed.head_size);
    buffer_consume(message, parsed.head_size);
    take_body(packing, message, media, memo);
    return true;
}

void packing_run(struct packing *packing, struct memo *memo)
{
    if (packing->purpose != PURPOSE_FILE || !keep(packing, memo))
        rewrite(packing, memo);
    buffer_free(&packing->message);
}

void packing_run_ahead(struct packing *packing, struct buffer *body, enum media media,
                       struct buffer *to)
{
    struct buffer original = {0};
    struct packed verbatim = {0};
    bool changed = false;

    if (body->size && needs_editing(packing, body, media)) {
        buffer_append(&original, buffer_data(body), body->size);
        edit(packing, body, media);
        changed = body->size != original.size ||
                  memcmp(buffer_data(body), buffer_data(&original), body->size) != 0;
    }
    pack_whole(&packing->packed, body);
    if (changed)
        pack_whole(&verbatim, &original);
    ahead_write(to, &packing->packed, changed ? &verbatim : NULL);
    packed_free(&packing->packed);
    packed_free(&verbatim);
    buffer_free(&original);
}

void packing_free(struct packing *packing)
{
    ahead_close(&packing->ahead);
    buffer_free(&packing->message);
    buffer_free(&packing->allowed);
    buffer_free(&packing->head);
    packed_free(&packing->packed);
}
