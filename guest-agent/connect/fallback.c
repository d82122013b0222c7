#include "connect/fallback.h"

#include <stdio.h>

/* The pause after a failure. It doubles at every second failure, three times. */
#define RETRY_PAUSE (250 * MILLISECOND)

struct fallback *fallback_new(const struct origin *gateway, uint32_t cell_size)
{
    struct fallback *fallback = NEW(struct fallback);
    struct buffer authority = {0};

    *fallback = (struct fallback){.gateway = *gateway, .opened = NEVER};
    if (!backlog_init(&fallback->backlog, cell_size)) {
        free(fallback);
        return NULL;
    }
    origin_write_authority(&authority, gateway);
    snprintf(fallback->url, sizeof fallback->url, "%s://%s", gateway->secure ? "https" : "http",
             buffer_data(&authority));
    buffer_free(&authority);
    return fallback;
}

static void hang_up(struct fallback *fallback)
{
    carrier_stop(fallback->carrier);
    fallback->carrier = NULL;
    fallback->opened = NEVER;
}

void fallback_free(struct fallback *fallback)
{
    if (!fallback)
        return;
    lookup_drop(&fallback->lookup);
    hang_up(fallback);
    backlog_free(&fallback->backlog);
    free(fallback);
}

/* With its framing a cell may take two slots, and acknowledgements need room too. */
uint32_t fallback_window(const struct fallback *fallback)
{
    return (uint32_t)(fallback->backlog.slot_count / 3);
}

void fallback_abandon(struct fallback *fallback)
{
    failed(&fallback->trouble, "no answer comes through it");
    hang_up(fallback);
}

void fallback_forgive(struct fallback *fallback)
{
    fallback->failures = 0;
    fallback->retry_at = 0;
    fallback->trouble.text[0] = '\0';
}

/* What a gateway has said explains more than a failure to reach another of its addresses. */
static void note_failure(struct fallback *fallback, const struct error *error, bool was_heard,
                         nanos now)
{
    if (was_heard || !fallback->trouble.text[0])
        fallback->trouble = *error;
    fallback->retry_at = now + (RETRY_PAUSE << MIN(fallback->failures / 2, 3));
    fallback->failures++;
    fallback->choice += fallback->opened == NEVER;
}

/* A name under localhost means this machine, whatever a resolver would make of it. */
static void look_up(struct fallback *fallback)
{
    const char *host = fallback->gateway.host;
    char endpoint[FALLBACK_URL_SIZE];

    if (host_is_loopback(host) && !host_is_address(host))
        host = fallback->choice % 2 ? "[::1]" : "127.0.0.1";
    snprintf(endpoint, sizeof endpoint, "%s:%u", host, fallback->gateway.port);
    fallback->lookup = lookup_start(endpoint, fallback->choice);
}

static void dial(struct fallback *fallback, nanos now)
{
    struct address address;
    struct error error;

    if (lookup_result(fallback->lookup, &address, &error))
        fallback->carrier = carrier_start(&fallback->gateway, &address, &fallback->backlog, &error);
    lookup_drop(&fallback->lookup);
    if (!fallback->carrier)
        note_failure(fallback, &error, false, now);
}

static enum fallback_event watch_carrier(struct fallback *fallback, bool is_wanted, nanos now)
{
    enum carrier_state state = carrier_state(fallback->carrier);
    bool was_open = fallback->opened != NEVER;

    /* Stopping a carrier that is still opening could block, so even an unwanted one goes on. */
    if (state == CARRIER_OPENING || (state == CARRIER_OPEN && is_wanted && was_open))
        return FALLBACK_UNCHANGED;
    if (state == CARRIER_OPEN && is_wanted) {
        fallback->opened = now;
        return FALLBACK_OPENED;
    }
    if (state == CARRIER_ENDED)
        note_failure(fallback, carrier_error(fallback->carrier),
                     carrier_was_heard(fallback->carrier), now);
    hang_up(fallback);
    return was_open && is_wanted ? FALLBACK_LOST : FALLBACK_UNCHANGED;
}

enum fallback_event fallback_tend(struct fallback *fallback, bool is_wanted, nanos now)
{
    if (fallback->carrier)
        return watch_carrier(fallback, is_wanted, now);
    if (!is_wanted)
        lookup_drop(&fallback->lookup);
    else if (!fallback->lookup && now >= fallback->retry_at)
        look_up(fallback);
    else if (fallback->lookup && lookup_is_done(fallback->lookup))
        dial(fallback, now);
    return FALLBACK_UNCHANGED;
}
