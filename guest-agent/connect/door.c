#include "connect/door.h"

#include <stdio.h>

void door_init(struct door *door, const char *label, const char *given, const char *bound)
{
    snprintf(door->label, sizeof door->label, "%s", label);
    origin_of_authority(&door->given, given, strlen(given), false);
    origin_of_authority(&door->bound, bound, strlen(bound), false);
}

static bool is_bound_to(const struct door *door, const char *host)
{
    return strcmp(door->bound.host, host) == 0;
}

static bool is_everywhere(const struct door *door)
{
    return is_bound_to(door, "0.0.0.0") || is_bound_to(door, "[::]");
}

bool door_admits(const struct door *door, const char *host)
{
    /* A request with no host is no browser's, and an address cannot be rebound as a name can, so
     * both are safe. */
    return !host[0] || host_is_local(host, door->label) || strcmp(host, door->given.host) == 0 ||
           is_bound_to(door, host) || (is_everywhere(door) && host_is_address(host));
}

bool door_has_name(const struct door *door)
{
    return door->label[0] &&
           (is_everywhere(door) || is_bound_to(door, "127.0.0.1") || is_bound_to(door, "[::1]"));
}
