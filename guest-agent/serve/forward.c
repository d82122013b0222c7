#include "serve/forward.h"

#include <ctype.h>
#include <inttypes.h>

/* A name that ends in "-" stands for all that begin with it. */
static const char *const withheld[] = {
    /* forward_write states the host and the framing itself, and the body is there already. */
    "host",
    "content-length",
    "transfer-encoding",
    "trailer",
    "expect",
    /* A server takes these to come from a proxy that it trusts. */
    "forwarded",
    "forwarded-",
    "x-forwarded",
    "x-forwarded-",
    "x-real-ip",
    "x-client-ip",
    "client-ip",
    "true-client-ip",
    "x-cluster-client-ip",
    "cf-connecting-ip",
    "fastly-client-ip",
    "x-original-",
    "x-rewrite-url",
    "x-host",
    "x-scheme",
    "x-url-scheme",
    "front-end-https",
    /* CGI would pass this field on as HTTP_PROXY, which redirects a program's own requests. */
    "proxy",
    /* The first is for the guest, and only the guest may state the second. */
    "evenwire",
    "evenwire-release",
};

/* Any sign matches "-", because CGI and its like read X_Forwarded_For as X-Forwarded-For. */
static bool matches(const uint8_t *name, size_t size, const char *pattern)
{
    size_t length = strlen(pattern);

    if (size < length || (size > length && pattern[length - 1] != '-'))
        return false;
    for (size_t i = 0; i < length; i++)
        if ((isalnum(name[i]) ? tolower(name[i]) : '-') != pattern[i])
            return false;
    return true;
}

static bool is_withheld(const struct forward *forward, const struct field *field)
{
    const uint8_t *message = buffer_data(&forward->message), *name = message + field->name.at;
    size_t size = field->name.size;

    for (size_t i = 0; i < COUNT_OF(withheld); i++)
        if (matches(name, size, withheld[i]))
            return true;
    return (forward->wants_identity && matches(name, size, "accept-encoding")) ||
           (forward->wants_whole && (matches(name, size, "if-") || matches(name, size, "range"))) ||
           http_hop_by_hop(&forward->parsed, message, field);
}

/* Only the chunked coding is accepted, because Transfer-Encoding is not passed on to state another.
 */
static bool coding_is_plain(const struct http *parsed, const uint8_t *message)
{
    for (const struct field *each = parsed->fields; each < parsed->fields + parsed->field_count;
         each++)
        if (http_span_is(each->name, message, "transfer-encoding") &&
            (!http_span_is(each->value, message, "chunked") || !parsed->parser.http_minor))
            return false;
    return true;
}

static char *path_of(char *target)
{
    const char *rest = target[0] == '/' ? NULL : origin_of_url(&(struct origin){0}, target);

    /* The target is cut to its path in place. A leading slash fits, because the authority was
     * longer. */
    if (rest) {
        target[0] = '/';
        memmove(target + (rest[0] != '/'), rest, strlen(rest) + 1);
    }
    return target;
}

/* "Evenwire: VIEW TOKEN" */
static void read_view(struct forward *forward, const uint8_t *request)
{
    static const char *const words[] = {
        [VIEW_FILE] = "file", [VIEW_PAGE] = "page", [VIEW_SHELL] = "shell"};
    const struct field *field = http_field(&forward->parsed, request, "evenwire");

    if (!field)
        return;
    char *token = http_span_text(field->value, request), *word = strsep(&token, " ");

    if (token && strlen(token) == TOKEN_SIZE && !token[strspn(token, "0123456789abcdefABCDEF")]) {
        memcpy(forward->token, token, sizeof forward->token);
        for (enum view view = VIEW_FILE; view <= VIEW_SHELL; view++)
            if (strcmp(word, words[view]) == 0)
                forward->view = view;
    }
    free(word);
}

bool forward_read(struct forward *forward, const uint8_t *request, size_t size, const char *label)
{
    struct http *parsed = &forward->parsed;
    struct origin asked;

    http_init(parsed, HTTP_REQUEST);
    parsed->body = &forward->body;
    bool whole = http_feed(parsed, request, size) == size && parsed->done;

    forward->is_head = parsed->head_done && parsed->parser.method == HTTP_HEAD;
    if (!whole || parsed->parser.method == HTTP_CONNECT || !coding_is_plain(parsed, request) ||
        !origin_of_request(&asked, parsed, request))
        return false;
    if (label)
        site_enter(&forward->site, &asked, label);
    read_view(forward, request);
    buffer_append(&forward->message, request, parsed->head_size);
    forward->target = path_of(http_span_text(parsed->target, request));
    forward->is_safe =
        !forward->body.size && (forward->is_head || parsed->parser.method == HTTP_GET);
    return true;
}

/* Servers compare Origin and Referer with Host, so the reader's own origin is rewritten as Host is.
 * Another site's is left alone, and the comparison still stops a forged request. */
static bool write_own_url(struct buffer *to, const struct site *site, struct span value,
                          const uint8_t *message)
{
    char *url = http_span_text(value, message);
    struct origin origin;
    const char *rest = origin_of_url(&origin, url);
    bool own = rest && origin_equal(&origin, &site->asked);

    if (own) {
        buffer_print(to, site->shown.secure ? "https://" : "http://");
        origin_write_authority(to, &site->shown);
        buffer_print(to, "%s", rest);
    }
    free(url);
    return own;
}

static void write_field(struct buffer *to, const struct site *site, const struct field *field,
                        const uint8_t *message)
{
    bool has_url = http_span_is(field->name, message, "origin") ||
                   http_span_is(field->name, message, "referer") ||
                   http_span_is(field->name, message, "destination");

    buffer_print(to, "%.*s: ", (int)field->name.size, message + field->name.at);
    if (!has_url || !write_own_url(to, site, field->value, message))
        buffer_append(to, message + field->value.at, field->value.size);
    buffer_print(to, "\r\n");
}

void forward_write(const struct forward *forward, struct buffer *to)
{
    const struct http *parsed = &forward->parsed;
    const uint8_t *message = buffer_data(&forward->message);

    buffer_print(to, "%s %s HTTP/1.%u\r\nHost: ", llhttp_method_name(parsed->parser.method),
                 forward->target, parsed->parser.http_minor);
    origin_write_authority(to, &forward->site.shown);
    buffer_print(to, forward->site.shown.secure ? "\r\nX-Forwarded-Proto: https\r\n" : "\r\n");
    if (forward->site.release)
        buffer_print(to, "Evenwire-Release: %016" PRIx64 "\r\n", forward->site.release);
    for (size_t i = 0; i < parsed->field_count; i++)
        if (!is_withheld(forward, &parsed->fields[i]))
            write_field(to, &forward->site, &parsed->fields[i], message);
    if (parsed->parser.flags & (F_CONTENT_LENGTH | F_CHUNKED))
        buffer_print(to, "Content-Length: %zu\r\n", forward->body.size);
    /* A server that ignores the body would otherwise read it as the next request. */
    buffer_print(to, forward->body.size ? "Connection: close\r\n\r\n" : "\r\n");
    buffer_append(to, buffer_data(&forward->body), forward->body.size);
}

void forward_free(struct forward *forward)
{
    buffer_free(&forward->message);
    buffer_free(&forward->body);
    free(forward->target);
}
