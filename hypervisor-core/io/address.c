#include "io/address.h"

#include <netdb.h>
#include <stdio.h>

bool address_split(const char *text, char host[HOST_MAX], uint16_t *port, struct error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t number;

    if (!colon || !parse_number(colon + 1, 0, UINT16_MAX, &number))
        return failed(error, "\"%s\" is not HOST:PORT with a port up to 65535", text);
    size_t size = (size_t)(colon - text);
    bool bracketed = size >= 2 && text[0] == '[' && colon[-1] == ']';

    if (!bracketed && memchr(text, ':', size))
        return failed(error, "\"%s\" is not HOST:PORT; write IPv6 as [ADDRESS]:PORT", text);
    size -= bracketed ? 2 : 0;
    if (size == 0 || size >= HOST_MAX)
        return failed(error, "\"%s\" is not HOST:PORT: its host is empty or too long", text);
    memcpy(host, text + bracketed, size);
    host[size] = '\0';
    *port = (uint16_t)number;
    return true;
}

bool address_resolve(struct address *address, const char *text, unsigned choice,
                     struct error *error)
{
    struct addrinfo hints = {.ai_socktype = SOCK_DGRAM}, *found;
    char host[HOST_MAX];
    uint16_t port = 0;

    if (!address_split(text, host, &port, error))
        return false;
    int status = getaddrinfo(host, NULL, &hints, &found);

    if (status)
        return failed(error, "cannot resolve %s: %s", host, gai_strerror(status));
    const struct addrinfo *chosen = found;

    for (unsigned i = 0; i < choice % 840; i++) /* 840 is a multiple of 1 to 8 */
        chosen = chosen->ai_next ? chosen->ai_next : found;
    *address = (struct address){.size = chosen->ai_addrlen};
    memcpy(&address->any, chosen->ai_addr, chosen->ai_addrlen);
    address->v4.sin_port = htons(port); /* at the same place in both families */
    freeaddrinfo(found);
    return true;
}

bool address_of_path(struct address *address, const char *path, struct error *error)
{
    *address = (struct address){.local.sun_family = AF_UNIX, .size = sizeof address->local};
    if (strlen(path) >= sizeof address->local.sun_path)
        return failed(error, "%s is too long for a socket's path; the limit is %zu bytes", path,
                      sizeof address->local.sun_path - 1);
    memcpy(address->local.sun_path, path, strlen(path) + 1);
    return true;
}

void address_of_socket(struct address *address, int fd)
{
    *address = (struct address){.size = sizeof address->local};
    getsockname(fd, &address->any, &address->size);
}

const char *address_text(const struct address *address, char text[ADDRESS_TEXT_MAX])
{
    char host[ADDRESS_TEXT_MAX - sizeof "[]:65535"] = "";

    getnameinfo(&address->any, address->size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(text, ADDRESS_TEXT_MAX, address->any.sa_family == AF_INET6 ? "[%s]:%u" : "%s:%u", host,
             address_port(address));
    return text;
}

uint16_t address_port(const struct address *address)
{
    return address->any.sa_family == AF_UNIX ? 0 : ntohs(address->v4.sin_port);
}
