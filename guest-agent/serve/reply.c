#include "serve/reply.h"

#include "io/text.h"
#include "serve/bytes.h"
#include "serve/url.h"

static bool is_same_target(const char *rest, const char *target)
{
    size_t size = strcspn(rest, "#");

    target += rest[0] != '/' && target[0] == '/';
    return strlen(target) == size && strncmp(rest, target, size) == 0;
}

enum detour reply_detour(const struct http *response, const uint8_t *message,
                         struct forward *forward)
{
    const struct field *location = http_field(response, message, "location");
    struct site *site = &forward->site;
    struct origin origin;

    /* A redirect that sets a cookie is passed on, because the reader's next request will differ. */
    if (response->parser.status_code / 100 != 3 || !location || !forward->is_safe ||
        http_field(response, message, "set-cookie"))
        return DETOUR_NONE;
    char *url = http_span_text(location->value, message);
    const char *rest = origin_of_url(&origin, url);
    bool returns = rest && site_owns(site, &origin) && is_same_target(rest, forward->target);

    free(url);
    if (!returns)
        return DETOUR_NONE;
    if (site_move(site, &origin))
        return DETOUR_MOVED;
    /* Any other such redirect would loop without the tunnel too, and is the browser's to end. */
    return origin.secure ? DETOUR_ENDLESS : DETOUR_NONE;
}

uint64_t reply_sid(const struct http *response, const uint8_t *message)
{
    const struct field *named = http_field(response, message, "x-evenwire-sid");
    uint64_t sid;

    if (!named)
        return 0;
    char *text = http_span_text(named->value, message);

    /* What is not a number is no schedule's sid, and is counted as foreign. */
    if (!parse_number(text, 1, UINT64_MAX, &sid))
        sid = UINT64_MAX;
    free(text);
    return sid;
}

/* A URL of this site loses its origin, or the browser would follow it around the tunnel. */
static void write_url(struct buffer *to, const struct site *site, const char *text, size_t size)
{
    char *url = must(strndup(text, size));
    struct origin origin;
    const char *rest = origin_of_url(&origin, url);

    /* The path keeps one leading slash, because with two it would name another host. */
    if (rest && site_owns(site, &origin))
        buffer_print(to, "/%s", rest + strspn(rest, "/\\"));
    else
        buffer_append(to, text, size);
    free(url);
}

static void write_location(struct buffer *to, const struct site *site, const char *value)
{
    write_url(to, site, value, strlen(value));
}

static void write_refresh(struct buffer *to, const struct site *site, const char *value)
{
    size_t size;
    const char *url = url_in_refresh(value, &size);

    buffer_append(to, value, (size_t)(url - value));
    write_url(to, site, url, size);
    buffer_print(to, "%s", url + size);
}

/* "<URL>; rel=preload, <URL>; rel=next" */
static void write_links(struct buffer *to, const struct site *site, const char *value)
{
    for (const char *url; (url = strchr(value, '<'));) {
        size_t size = strcspn(++url, ">");

        buffer_append(to, value, (size_t)(url - value));
        write_url(to, site, url, size);
        value = url + size;
    }
    buffer_print(to, "%s", value);
}

static bool is_attribute(const char *attribute, const char *name)
{
    attribute += strspn(attribute, ";" BLANKS);
    return starts_with(attribute, name) && strchr("=;" BLANKS, attribute[strlen(name)]);
}

/* Browsers refuse these cookies without Secure, and count a local address as secure. */
static bool must_be_secure(const char *cookie)
{
    bool must = starts_with(cookie, "__Host-") || starts_with(cookie, "__Secure-") ||
                starts_with(cookie, "__Http-");

    for (const char *each = cookie; (each = strchr(each, ';')); each++)
        must |=
            is_attribute(each, "partitioned") ||
            (is_attribute(each, "samesite") &&
             starts_with(each + strcspn(each, "=") + strspn(each + strcspn(each, "="), "=" BLANKS),
                         "none"));
    return must;
}

/* Without Domain, a cookie belongs to the reader's local name alone. Without Secure, programs
 * other than browsers send it back over the local port too. */
static void write_cookie(struct buffer *to, const struct site *site, const char *value)
{
    bool is_local =
        host_is_loopback(site->asked.host) || strcmp(site->asked.host, site->shown.host) != 0;
    bool keeps_secure = must_be_secure(value);

    for (const char *part = value; *part;) {
        size_t size = 1 + strcspn(part + 1, ";");

        if (!is_local || *part != ';' ||
            !(is_attribute(part, "domain") || (!keeps_secure && is_attribute(part, "secure"))))
            buffer_append(to, part, size);
        part += size;
    }
}

static const struct rule {
    const char *name;
    /* NULL leaves the field out. */
    void (*write)(struct buffer *to, const struct site *site, const char *value);
} rules[] = {
    {"location", write_location}, {"content-location", write_location}, {"refresh", write_refresh},
    {"link", write_links},        {"set-cookie", write_cookie},         {"alt-svc", NULL},
    {"x-evenwire-sid", NULL},
};

static void write_field(struct buffer *to, const struct site *site, const struct field *field,
                        const uint8_t *message)
{
    const struct rule *rule = NULL;

    for (size_t i = 0; i < COUNT_OF(rules); i++)
        if (http_span_is(field->name, message, rules[i].name))
            rule = &rules[i];
    if (rule && !rule->write)
        return;
    char *value = http_span_text(field->value, message);

    buffer_print(to, "%.*s: ", (int)field->name.size, message + field->name.at);
    rule ? rule->write(to, site, value) : buffer_print(to, "%s", value);
    buffer_print(to, "\r\n");
    free(value);
}

void reply_write_head(struct buffer *to, const struct http *response, const uint8_t *message,
                      const struct forward *forward)
{
    buffer_print(to, "HTTP/1.%u %03u %.*s\r\n", response->parser.http_minor,
                 response->parser.status_code, (int)response->reason.size,
                 message + response->reason.at);
    for (size_t i = 0; i < response->field_count; i++)
        if (!http_hop_by_hop(response, message, &response->fields[i]))
            write_field(to, &forward->site, &response->fields[i], message);
    /* An HTTP/1.0 reader takes the connection to close unless it is told otherwise. */
    if (!forward->parsed.keep_alive || !forward->parsed.parser.http_minor)
        buffer_print(to, "Connection: close\r\n");
    buffer_print(to, "\r\n");
}
