/* The scheme, host and port of a URL, read as a browser reads them. */
#pragma once

#include "http/http.h"

enum {
    ORIGIN_HOST_SIZE = 256,
};

struct origin {
    bool secure;
    /* Each host has one spelling: lower case, no final dot, and an address in its usual form. */
    char host[ORIGIN_HOST_SIZE];
    uint16_t port;
};

/* Reads HOST[:PORT], as in a Host field. */
bool origin_of_authority(struct origin *origin, const char *text, size_t size, bool secure);
/* Returns what follows the authority, or NULL if the URL has none or is not http or https. Tabs
 * are taken out of `url`. */
char *origin_of_url(struct origin *origin, char *url);
/* Whom a request is for. The host is empty if it names nobody, as HTTP/1.0 may. Fails if the
 * request has two Host fields, or a host that cannot be read. */
bool origin_of_request(struct origin *origin, const struct http *request, const uint8_t *message);

/* Writes HOST, or HOST:PORT if that is not the scheme's own port. */
void origin_write_authority(struct buffer *to, const struct origin *origin);
bool origin_equal(const struct origin *a, const struct origin *b);

bool host_is_address(const char *host);
/* Whether it means the machine on which it is looked up, whichever that is. */
bool host_is_loopback(const char *host);
/* Whether it is a name of `gpace connect` for the service with this label, which may be empty. */
bool host_is_local(const char *host, const char *label);
