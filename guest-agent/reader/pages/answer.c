#include "reader/pages/answer.h"

#include "reader/pages/policy.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    TAG_TEXT_SIZE = sizeof "\"0123456789abcdef\"",
};

/* A parsed head, of a request or of a response. */
struct head {
    struct http parsed;
    const uint8_t *text;
};

/* Which of the server's fields an answer leaves out, beside those about caching. */
enum omit {
    OMIT_FRAMING = 1,
    OMIT_COOKIES = 2,
    OMIT_RANGES = 4,
    OMIT_TAG = 8,
};

static const struct {
    llhttp_status_t status;
    const char *code, *text;
} refusals[] = {
    [REFUSAL_NOT_IN_BUNDLE] = {HTTP_STATUS_SERVICE_UNAVAILABLE, "not-in-bundle",
                               "The page asked for this while it was loading, and its bundle does "
                               "not hold it. Fetching it would show which page this is. The "
                               "site's owner can deploy again, so that the bundle includes it."},
    [REFUSAL_DROPPED] =
        {HTTP_STATUS_BAD_GATEWAY, "dropped",
         "The page has outgrown its schedule, so its bundle had no room for this. "
         "The site's owner must deploy again, with --retime if the content is the same."},
    [REFUSAL_NO_SHELL] = {HTTP_STATUS_BAD_GATEWAY, "no-shell",
                          "The files that the site's pages share have not arrived. Reload the "
                          "page."},
    [REFUSAL_EXPIRED] = {HTTP_STATUS_SERVICE_UNAVAILABLE, "page-expired",
                         "This page's bundle has made room for newer ones. Reload the page."},
    [REFUSAL_BAD_BUNDLE] = {HTTP_STATUS_BAD_GATEWAY, "bad-bundle",
                            "The service sent a bundle that cannot be read. Update gpace, and "
                            "tell the site's owner if that does not help."},
    [REFUSAL_UNASKED] = {HTTP_STATUS_SERVICE_UNAVAILABLE, "unasked",
                         "Prefetches, reports and service workers are refused, because their "
                         "requests would show which page is open. Pages work without them."},
    [REFUSAL_NO_ICON] = {HTTP_STATUS_NOT_FOUND, "no-icon", "The site has no such icon."},
};

void answer_refuse(struct fetch *fetch, enum refusal refusal)
{
    struct buffer response = {0};

    http_refusal(&response, refusals[refusal].status, refusals[refusal].code,
                 refusals[refusal].text, fetch->request.is_head);
    buffer_free(&fetch->head);
    fetch_answer_with(fetch, &response);
}

void answer_unwrap(struct fetch *fetch)
{
    const struct call *call = &fetch->call;
    struct buffer response = {0};
    struct bundle bundle;

    if (call->verdict != VERDICT_OK || !bundle_begins(call->body, call->body_size))
        return;
    if (!bundle_read(&bundle, call->body, call->body_size)) {
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
        return;
    }
    if (bundle.chain_count)
        buffer_print(&response, "%s", bundle.parts->head);
    bool whole = response.size && bundle_unpack(&response, bundle.parts);

    fetch_answer_with(fetch, &response);
    if (!whole)
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
    bundle_free(&bundle);
}

/* Heads. */

static bool read_head(struct head *head, llhttp_type_t type, const void *text, size_t size)
{
    head->text = text;
    http_init(&head->parsed, type);
    head->parsed.answers_head = type == HTTP_RESPONSE;
    http_feed(&head->parsed, text, MIN(size, HTTP_HEAD_MAX));
    return head->parsed.head_done;
}

static bool read_part_head(struct head *head, const struct bundle_part *part)
{
    return read_head(head, HTTP_RESPONSE, part->head, strlen(part->head)) &&
           head->parsed.parser.status_code >= HTTP_STATUS_OK &&
           !http_field(&head->parsed, head->text, "transfer-encoding");
}

static bool says(const struct head *head, const char *name, const char *word)
{
    const struct field *field = http_field(&head->parsed, head->text, name);

    return field && http_span_holds(field->value, head->text, word);
}

bool part_forbids_reuse(const struct bundle_part *part)
{
    struct head head;

    return read_part_head(&head, part) &&
           (says(&head, "cache-control", "no-store") || says(&head, "cache-control", "no-cache") ||
            says(&head, "cache-control", "max-age=0"));
}

static bool is_omitted(const struct head *head, const struct field *field, unsigned omit)
{
    static const struct {
        const char *name;
        unsigned when; /* 0 for always */
    } omitted[] = {
        {"cache-control", 0},           {"expires", 0},
        {"connection", OMIT_FRAMING},   {"content-length", OMIT_FRAMING},
        {"set-cookie", OMIT_COOKIES},   {"clear-site-data", OMIT_COOKIES},
        {"accept-ranges", OMIT_RANGES}, {"etag", OMIT_TAG},
    };

    for (size_t i = 0; i < COUNT_OF(omitted); i++)
        if (http_span_is(field->name, head->text, omitted[i].name))
            return !omitted[i].when || omitted[i].when & omit;
    return policy_forbids(field, head->text);
}

static void write_fields(struct buffer *to, const struct head *head, unsigned omit,
                         const char *caching, const struct buffer *policy)
{
    const char *text = (const char *)head->text;

    for (size_t i = 0; i < head->parsed.field_count; i++) {
        const struct field *field = &head->parsed.fields[i];

        if (!is_omitted(head, field, omit))
            buffer_print(to, "%.*s: %.*s\r\n", (int)field->name.size, text + field->name.at,
                         (int)field->value.size, text + field->value.at);
    }
    buffer_print(to, "Cache-Control: %s\r\n", caching);
    buffer_append(to, buffer_data(policy), policy->size);
}

static void write_status(struct buffer *to, const struct head *head, unsigned minor)
{
    struct span reason = head->parsed.reason;

    buffer_print(to, "HTTP/1.%u %03u %.*s\r\n", minor, head->parsed.parser.status_code,
                 (int)reason.size, (const char *)head->text + reason.at);
}

void answer_mark_plain(struct fetch *fetch, const struct buffer *policy)
{
    struct call *call = &fetch->call;
    struct head head;

    if (call->verdict != VERDICT_OK || !call->body_size ||
        !read_head(&head, HTTP_RESPONSE, call->body, call->body_size))
        return;
    write_status(&fetch->head, &head, head.parsed.parser.http_minor);
    /* A PDF viewer that is offered ranges asks for them, and their number shows the file's size. */
    write_fields(&fetch->head, &head, fetch->request.view == VIEW_PAGE ? OMIT_RANGES : 0,
                 "no-store", policy);
    buffer_print(&fetch->head, "\r\n");
    call->body += head.parsed.head_size;
    call->body_size -= head.parsed.head_size;
}

/* Parts. */

static bool has_body(unsigned status)
{
    return status != HTTP_STATUS_NO_CONTENT && status != HTTP_STATUS_NOT_MODIFIED;
}

/* Ends the head that has been begun, and adds these bytes of the part's body. */
static bool finish(struct fetch *fetch, const struct bundle_part *part, unsigned status,
                   struct bytes bytes)
{
    bool is_sent = has_body(status) && !fetch->request.is_head && bytes.end;
    struct buffer body = {0};

    if (has_body(status))
        buffer_print(&fetch->head, "Content-Length: %" PRIu64 "\r\n", bytes.end - bytes.first);
    buffer_print(&fetch->head, "\r\n");
    bool whole = !is_sent || bundle_unpack(&body, part);

    if (is_sent && whole) {
        body.size = (size_t)bytes.end;
        buffer_consume(&body, (size_t)bytes.first);
    }
    fetch_answer_with(fetch, &body);
    if (!whole)
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
    return whole;
}

unsigned answer_page(struct fetch *fetch, const struct bundle_part *part,
                     const struct buffer *policy)
{
    struct head head;

    if (!read_part_head(&head, part)) {
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
        return 0;
    }
    unsigned status = head.parsed.parser.status_code;

    write_status(&fetch->head, &head, 1);
    write_fields(&fetch->head, &head, OMIT_FRAMING | OMIT_RANGES, "no-store", policy);
    return finish(fetch, part, status, (struct bytes){0, part->size}) ? status : 0;
}

/* A bundle has no room for the server's validators, so a body is tagged by its own bytes. */
static void write_tag(char tag[TAG_TEXT_SIZE], const struct bundle_part *part)
{
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, part->packed, part->packed_size, "", 0);
    snprintf(tag, TAG_TEXT_SIZE, "\"%016" PRIx64 "\"", load_le(digest, 8));
}

/* A server may answer any range with the whole, and this does so for all but one plain range. */
static bool wants_range(const struct request *request, const struct head *asked, const char *tag)
{
    return request->range.size && request_bytes(request).end &&
           (!http_field(&asked->parsed, asked->text, "if-range") || says(asked, "if-range", tag));
}

/* Begins the head, narrows `bytes` from the whole body, and returns the status. */
static unsigned begin_resource(struct fetch *fetch, const struct head *held, const char *tag,
                               struct bytes *bytes)
{
    const struct request *request = &fetch->request;
    struct bytes range = request_bytes(request);
    bool is_ok = held->parsed.parser.status_code == HTTP_STATUS_OK;
    uint64_t size = bytes->end;
    struct head asked;

    read_head(&asked, HTTP_REQUEST, request->message, request->size);
    if (is_ok && says(&asked, "if-none-match", tag)) {
        buffer_print(&fetch->head, "HTTP/1.1 304 Not Modified\r\n");
        return HTTP_STATUS_NOT_MODIFIED;
    }
    if (!is_ok || !wants_range(request, &asked, tag)) {
        write_status(&fetch->head, held, 1);
        return held->parsed.parser.status_code;
    }
    if (range.first >= size) {
        *bytes = (struct bytes){0};
        buffer_print(&fetch->head,
                     "HTTP/1.1 416 Range Not Satisfiable\r\nContent-Range: bytes */%" PRIu64 "\r\n",
                     size);
        return HTTP_STATUS_RANGE_NOT_SATISFIABLE;
    }
    *bytes = (struct bytes){range.first, MIN(range.end, size)};
    buffer_print(&fetch->head,
                 "HTTP/1.1 206 Partial Content\r\n"
                 "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%" PRIu64 "\r\n",
                 bytes->first, bytes->end - 1, size);
    return HTTP_STATUS_PARTIAL_CONTENT;
}

void answer_resource(struct fetch *fetch, const struct bundle_part *part,
                     const struct buffer *policy, bool with_cookies)
{
    struct bytes bytes = {0, part->size};
    char tag[TAG_TEXT_SIZE];
    struct head head;

    if (!read_part_head(&head, part)) {
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
        return;
    }
    write_tag(tag, part);
    unsigned status = begin_resource(fetch, &head, tag, &bytes);

    buffer_print(&fetch->head, "ETag: %s\r\n", tag);
    write_fields(&fetch->head, &head, OMIT_FRAMING | OMIT_TAG | (with_cookies ? 0 : OMIT_COOKIES),
                 says(&head, "cache-control", "no-store") ? "no-store" : "no-cache", policy);
    finish(fetch, part, status, bytes);
}
