/* The few changes that `gpace serve` makes to the heads of messages. */
#pragma once

#include "gpace/http.h"
#include "io/address.h"

/* The names under which a server may take itself to be running. */
struct origin {
    char host[HOST_MAX]; /* as the request's Host header had it, without the port */
    const char *upstream_host;
    uint16_t upstream_port;
};

void origin_of_request(struct origin *origin, const struct http *request, const uint8_t *message);

/* Removes Upgrade, such as an offer of HTTP/2: an exchange cannot switch protocols. */
void head_decline_upgrade(const struct http *request, struct buffer *message);

/* Removes X-Evenwire-Sid, and returns its value or 0. Makes a Location on the upstream's own port
 * relative: the client would otherwise follow it around the tunnel. */
uint64_t head_rewrite(const struct http *response, struct buffer *message,
                      const struct origin *origin);
