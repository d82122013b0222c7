/* Socket addresses, written HOST:PORT or [IPV6]:PORT. */
#pragma once

#include "io/text.h"

#include <netinet/in.h>
#include <sys/un.h>

enum {
    HOST_MAX = 256,
    ADDRESS_TEXT_MAX = 80,
};

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

bool address_split(const char *text, char host[HOST_MAX], uint16_t *port, struct error *error);
/* Of a name's several addresses it gives the one at `choice`, counting round. */
bool address_resolve(struct address *address, const char *text, unsigned choice,
                     struct error *error);
bool address_of_path(struct address *address, const char *path, struct error *error);
void address_of_socket(struct address *address, int fd);
const char *address_text(const struct address *address, char text[ADDRESS_TEXT_MAX]);
uint16_t address_port(const struct address *address);
