#include "serve/pages/sequel.h"

#include "serve/bytes.h"

/* The fields of the first request that each kind of sequel adds to those that it leaves out. */
static const char *const omitted[] = {
    [SEQUEL_SAME] = "host cookie content-length transfer-encoding",
    [SEQUEL_GET] = "content-type content-encoding content-language content-location origin",
    [SEQUEL_RESOURCE] = ("accept referer cache-control pragma priority upgrade-insecure-requests "
                         "sec-fetch-dest sec-fetch-mode sec-fetch-site sec-fetch-user"),
};

static bool is_omitted(const char *name, size_t size, enum sequel_kind kind)
{
    for (size_t each = 0; each < COUNT_OF(omitted); each++)
        if (each <= kind && words_include(omitted[each], name, size))
            return true;
    return false;
}

static void write_fields(struct buffer *to, const struct forward *first, enum sequel_kind kind)
{
    const char *message = (const char *)buffer_data(&first->message);

    for (size_t i = 0; i < first->parsed.field_count; i++) {
        struct span name = first->parsed.fields[i].name, value = first->parsed.fields[i].value;

        if (!is_omitted(message + name.at, name.size, kind))
            buffer_print(to, "%.*s: %.*s\r\n", (int)name.size, message + name.at, (int)value.size,
                         message + value.at);
    }
}

/* Servers that guard their images compare Referer with the site. forward_write translates it. */
static void write_resource_fields(struct buffer *to, const struct site *site, const char *page)
{
    buffer_print(to, "Accept: */*\r\n");
    if (!page || !site->asked.host[0])
        return;
    buffer_print(to, site->asked.secure ? "Referer: https://" : "Referer: http://");
    origin_write_authority(to, &site->asked);
    buffer_print(to, "%s\r\n", page);
}

bool sequel_write(struct forward *sequel, const struct forward *first, enum sequel_kind kind,
                  const char *target, const char *page, const struct jar *jar)
{
    bool repeats = kind == SEQUEL_SAME && first->parsed.parser.method != HTTP_GET;
    struct buffer text = {0};

    buffer_print(&text, "%s %s HTTP/1.1\r\n",
                 llhttp_method_name(repeats ? first->parsed.parser.method : HTTP_GET), target);
    write_fields(&text, first, kind);
    if (kind == SEQUEL_RESOURCE)
        write_resource_fields(&text, &first->site, page);
    jar_write(&text, jar, &first->parsed, buffer_data(&first->message), target);
    if (repeats)
        buffer_print(&text, "Content-Length: %zu\r\n", first->body.size);
    buffer_print(&text, "\r\n");
    buffer_append(&text, buffer_data(&first->body), repeats ? first->body.size : 0);
    *sequel = (struct forward){.site = first->site, .wants_identity = true, .wants_whole = true};
    bool valid = forward_read(sequel, buffer_data(&text), text.size, NULL);

    buffer_free(&text);
    return valid;
}
