#include "serve/site.h"

void site_add_origins(struct site *site, const char *origins)
{
    char *list = must(strdup(origins)), *rest = list;

    while (rest && site->origin_count < ORIGINS_MAX)
        site->origin_count +=
            !!origin_of_url(&site->origins[site->origin_count], strsep(&rest, ","));
    free(list);
}

/* A server that builds a URL often gets the scheme wrong, leaves the port out, or puts in its own.
 */
static bool stands_for(const struct site *site, const struct origin *origin,
                       const struct origin *name)
{
    return strcmp(origin->host, name->host) == 0 &&
           (origin->port == name->port || origin->port == site->server[0].port ||
            origin->port == 80 || origin->port == 443);
}

bool site_move(struct site *site, const struct origin *wanted)
{
    const struct origin *best = NULL;

    for (const struct origin *each = site->origins; each < site->origins + site->origin_count;
         each++)
        if (origin_equal(wanted, each) || (!best && stands_for(site, wanted, each)))
            best = each;
    if (!best || site->tried & 1U << (best - site->origins))
        return false;
    site->tried |= 1U << (best - site->origins);
    site->shown = *best;
    return true;
}

void site_enter(struct site *site, const struct origin *asked, const char *label)
{
    site->asked = *asked;
    /* With no origins a local name or an address is kept, so that links which a server builds from
     * it work. Any other name could pick another virtual host. */
    if (!site->origin_count)
        site->shown = host_is_local(asked->host, label) || host_is_address(asked->host)
                          ? *asked
                          : site->server[0];
    else if (host_is_local(asked->host, label) || !site_move(site, asked))
        site_move(site, &site->origins[0]);
}

bool site_owns(const struct site *site, const struct origin *origin)
{
    struct origin same_host = *origin;

    same_host.port = site->server[0].port;
    bool owned = stands_for(site, origin, &site->shown) ||
                 (host_is_loopback(origin->host) && stands_for(site, origin, &same_host));

    for (size_t i = 0; i < SERVER_NAMES; i++)
        owned |= stands_for(site, origin, &site->server[i]);
    for (size_t i = 0; i < site->origin_count; i++)
        owned |= stands_for(site, origin, &site->origins[i]);
    return owned;
}
