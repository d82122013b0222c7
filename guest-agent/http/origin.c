#include "http/origin.h"

#include "http/escape.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define HOST_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-._"
#define LOCALHOST ".localhost"

static uint16_t own_port(bool secure)
{
    return secure ? 443 : 80;
}

static bool read_port(struct origin *origin, const char *text, size_t size)
{
    uint32_t port = size ? 0 : own_port(origin->secure);

    for (size_t i = 0; i < size; i++) {
        port = 10 * port + (uint32_t)(uint8_t)(text[i] - '0');
        if (!isdigit((uint8_t)text[i]) || port > UINT16_MAX)
            return false;
    }
    origin->port = (uint16_t)port;
    return true;
}

static bool decode_host(char host[ORIGIN_HOST_SIZE], const char *text, size_t size)
{
    size_t length = 0;

    for (size_t at = 0; at < size; at++) {
        int escaped = escaped_byte(text + at, size - at);
        int byte = escaped < 0 ? (uint8_t)text[at] : escaped;

        at += escaped < 0 ? 0 : ESCAPE_SIZE - 1;
        if (!byte || length == ORIGIN_HOST_SIZE - 1)
            return false;
        host[length++] = (char)tolower(byte);
    }
    length -= length && host[length - 1] == '.';
    host[length] = '\0';
    return length > 0;
}

static bool respell_ipv6(char host[ORIGIN_HOST_SIZE])
{
    char text[INET6_ADDRSTRLEN], *end = host + strlen(host) - 1;
    struct in6_addr address;

    if (*end != ']')
        return false;
    *end = '\0';
    if (inet_pton(AF_INET6, host + 1, &address) != 1)
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        inet_ntop(AF_INET, address.s6_addr + 12, host, ORIGIN_HOST_SIZE);
    else
        snprintf(host, ORIGIN_HOST_SIZE, "[%s]", inet_ntop(AF_INET6, &address, text, sizeof text));
    return true;
}

static bool respell(char host[ORIGIN_HOST_SIZE])
{
    struct in_addr address;

    if (host[0] == '[')
        return respell_ipv6(host);
    if (host[strspn(host, HOST_LETTERS)])
        return false;
    /* Like a browser, inet_aton takes 127.1, 0x7f.0.0.1 and 2130706433. */
    if (inet_aton(host, &address))
        inet_ntop(AF_INET, &address, host, ORIGIN_HOST_SIZE);
    return true;
}

bool origin_of_authority(struct origin *origin, const char *text, size_t size, bool secure)
{
    size_t host_size = size;

    while (host_size && text[host_size - 1] != ':' && text[host_size - 1] != ']')
        host_size--;
    bool has_port = host_size && text[host_size - 1] == ':';

    *origin = (struct origin){.secure = secure};
    return read_port(origin, text + host_size, has_port ? size - host_size : 0) &&
           decode_host(origin->host, text, has_port ? host_size - 1 : size) &&
           respell(origin->host);
}

static void remove_tabs(char *text)
{
    char *to = text;

    for (; *text; text++)
        if (*text != '\t')
            *to++ = *text;
    *to = '\0';
}

char *origin_of_url(struct origin *origin, char *url)
{
    remove_tabs(url);
    url += strspn(url, " ");
    bool secure = strncasecmp(url, "https:", strlen("https:")) == 0;

    if (secure || strncasecmp(url, "http:", strlen("http:")) == 0)
        url = strchr(url, ':') + 1;
    size_t slashes = strspn(url, "/\\");

    /* A reader's page is on http, so to its browser "http:a" is a path, and "https:a" a host. */
    if (slashes < 2 && !secure)
        return NULL;
    char *end = url + slashes + strcspn(url + slashes, "/\\?#"), *host = end;

    while (host > url + slashes && host[-1] != '@')
        host--;
    return origin_of_authority(origin, host, (size_t)(end - host), secure) ? end : NULL;
}

bool origin_of_request(struct origin *origin, const struct http *request, const uint8_t *message)
{
    const struct field *host = http_field(request, message, "host");
    bool valid = true;

    *origin = (struct origin){0};
    for (size_t i = 0; i < request->field_count; i++)
        valid &=
            &request->fields[i] == host || !http_span_is(request->fields[i].name, message, "host");
    if (host && host->value.size)
        valid &= origin_of_authority(origin, (const char *)message + host->value.at,
                                     host->value.size, false);
    if (message[request->target.at] == '/' || http_span_is(request->target, message, "*"))
        return valid;
    /* A target that is a whole URL overrules the Host field. */
    char *target = http_span_text(request->target, message);

    valid &= origin_of_url(origin, target) != NULL;
    free(target);
    return valid;
}

void origin_write_authority(struct buffer *to, const struct origin *origin)
{
    buffer_print(to, "%s", origin->host);
    if (origin->port != own_port(origin->secure))
        buffer_print(to, ":%u", origin->port);
}

bool origin_equal(const struct origin *a, const struct origin *b)
{
    return a->secure == b->secure && a->port == b->port && strcmp(a->host, b->host) == 0;
}

bool host_is_address(const char *host)
{
    return host[0] == '[' || inet_aton(host, &(struct in_addr){0});
}

static bool is_loopback_address(const char *host)
{
    return (host_is_address(host) && strncmp(host, "127.", strlen("127.")) == 0) ||
           strcmp(host, "[::1]") == 0;
}

bool host_is_loopback(const char *host)
{
    static const char *const names[] = {"localhost", "localhost.localdomain", "ip6-localhost",
                                        "0.0.0.0", "[::]"};
    const char *last = strrchr(host, '.');

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(host, names[i]) == 0)
            return true;
    return is_loopback_address(host) || (last && strcmp(last, LOCALHOST) == 0);
}

bool host_is_local(const char *host, const char *label)
{
    size_t size = strlen(label);

    return is_loopback_address(host) || strcmp(host, "localhost") == 0 ||
           (size && strncmp(host, label, size) == 0 && strcmp(host + size, LOCALHOST) == 0);
}
