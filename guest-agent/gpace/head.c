#include "gpace/head.h"

#include <stdio.h>
#include <strings.h>

void origin_of_request(struct origin *origin, const struct http *request, const uint8_t *message)
{
    const struct field *field = http_field(request, message, "host");
    char url[HOST_MAX];
    struct http_parser_url parts = {0};

    origin->host[0] = '\0';
    if (!field || field->value.size >= sizeof url - sizeof "http://")
        return;
    snprintf(url, sizeof url, "http://%.*s", (int)field->value.size, message + field->value.at);
    if (http_parser_parse_url(url, strlen(url), 0, &parts) == 0)
        snprintf(origin->host, sizeof origin->host, "%.*s", parts.field_data[UF_HOST].len,
                 url + parts.field_data[UF_HOST].off);
}

static bool part_is(const char *url, const struct http_parser_url *parts,
                    enum http_parser_url_fields part, const char *text)
{
    return parts->field_data[part].len == strlen(text) &&
           strncasecmp(url + parts->field_data[part].off, text, strlen(text)) == 0;
}

/* The scheme and authority of a URL that points back at the upstream, or nothing. */
static struct span own_authority(uint8_t *message, struct span value, const struct origin *origin)
{
    char *url = (char *)message + value.at;
    struct http_parser_url parts = {0};

    if (!value.size || value.size > UINT16_MAX ||
        http_parser_parse_url(url, value.size, 0, &parts) != 0 ||
        !part_is(url, &parts, UF_SCHEMA, "http") ||
        (parts.port ? parts.port : 80) != origin->upstream_port ||
        (!part_is(url, &parts, UF_HOST, origin->host) &&
         !part_is(url, &parts, UF_HOST, origin->upstream_host)))
        return (struct span){0};
    uint32_t size = parts.field_data[UF_HOST].off;

    while (size < value.size && url[size] != '/' && url[size] != '?')
        size++;
    /* With no path, the authority's last byte becomes one. */
    if (size == value.size || url[size] == '?')
        url[--size] = '/';
    /* Left with two slashes, the path would name another host. */
    while (size + 1 < value.size && (url[size + 1] == '/' || url[size + 1] == '\\'))
        size++;
    return url[size] == '/' ? (struct span){value.at, size} : (struct span){0};
}

static struct span whole_line(const struct buffer *message, const struct field *field)
{
    const uint8_t *data = buffer_data(message);
    size_t from = MAX(field->value.size ? field->value.at + field->value.size : 0, field->name.at);
    const uint8_t *end = memchr(data + from, '\n', message->size - from);

    return (struct span){field->name.at, end ? (uint32_t)(end + 1 - data) - field->name.at : 0};
}

void head_decline_upgrade(const struct http *request, struct buffer *message)
{
    const struct field *field = http_field(request, buffer_data(message), "upgrade");
    struct span line = field ? whole_line(message, field) : (struct span){0};

    buffer_cut(message, line.at, line.size);
}

static uint64_t parse_sid(const uint8_t *message, struct span value)
{
    char text[sizeof "18446744073709551615"] = "";
    uint64_t sid;

    if (value.size < sizeof text)
        memcpy(text, message + value.at, value.size);
    /* What is not a number is no schedule's sid, and is counted as foreign. */
    return parse_number(text, 1, UINT64_MAX, &sid) ? sid : UINT64_MAX;
}

uint64_t head_rewrite(const struct http *response, struct buffer *message,
                      const struct origin *origin)
{
    uint8_t *data = buffer_data(message);
    const struct field *named = http_field(response, data, "x-evenwire-sid");
    const struct field *location = http_field(response, data, "location");
    uint64_t sid = named ? parse_sid(data, named->value) : 0;
    struct span cuts[2] = {0};

    if (named)
        cuts[0] = whole_line(message, named);
    if (location)
        cuts[1] = own_authority(data, location->value, origin);
    /* The later cut goes first, so that the other's place still holds. */
    bool second_is_later = cuts[1].at > cuts[0].at;

    buffer_cut(message, cuts[second_is_later].at, cuts[second_is_later].size);
    buffer_cut(message, cuts[!second_is_later].at, cuts[!second_is_later].size);
    return sid;
}
