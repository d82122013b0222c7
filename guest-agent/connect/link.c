#include "connect/link.h"

#include "connect/spool.h"
#include "io/clock.h"
#include "tunnel/ipsec_mb.h"

#include <errno.h>
#include <poll.h>

/* While it knocks, the link looks this often at its lookups and at the two timers below. */
#define SEEK_POLL (10 * MILLISECOND)
/* Knocks by UDP go unanswered for this long before the gateway is tried. */
#define UDP_PATIENCE (2 * SECOND)
/* A change of network kills a TCP connection in silence, so one with no answers is replaced. */
#define CARRIER_PATIENCE (4 * SECOND)

enum {
    /* Failures after which a gateway is given up, where UDP is hopeless too. */
    GATEWAY_TRIES = 4,
};

static struct carrier *carrier_of(const struct link *link)
{
    return link->fallback ? link->fallback->carrier : NULL;
}

static uint32_t window_of(const struct link *link)
{
    return link->way == WAY_UDP ? direct_window(&link->direct) : fallback_window(link->fallback);
}

static void start_client(struct link *link, const struct link_options *options)
{
    struct client_options client = {
        .credentials = link->config.credentials,
        .suite = options->suite,
        .duration_s = options->duration_s,
        .window = window_of(link),
        .input_delay = ACK_GRID,
        .spool = spool_resize,
    };

    driver_init(&link->driver, &client, clock_now());
    secret_wipe(&client.credentials.key, sizeof client.credentials.key);
    secret_wipe(&link->config.credentials.key, sizeof link->config.credentials.key);
}

bool link_open(struct link *link, const struct link_options *options, struct error *error)
{
    struct config *config = &link->config;

    *link = (struct link){.way = WAY_UDP};
    if (!config_load(config, options->config, options->endpoint, error))
        return false;
    uint32_t cell_size = config->credentials.cell_size;

    if (config->has_gateway && !(link->fallback = fallback_new(&config->gateway, cell_size))) {
        secret_wipe(&config->credentials.key, sizeof config->credentials.key);
        return failed(error, "cannot open a descriptor: %s", strerror(errno));
    }
    ipsec_mb_load();
    direct_open(&link->direct, &(struct direct_options){config->endpoint, cell_size,
                                                        options->socket_buffer, options->gso});
    start_client(link, options);
    return true;
}

void link_close(struct link *link)
{
    driver_stop(&link->driver);
    direct_close(&link->direct);
    fallback_free(link->fallback);
    link->fallback = NULL;
}

/* Sending. */

static void send_by(struct link *link, enum way way, const struct batch *batch, nanos now)
{
    if (way == WAY_UDP)
        direct_send(&link->direct, batch);
    else if (carrier_of(link))
        carrier_send(carrier_of(link), batch, now);
}

/* Only knocks take the other way, or the host could move the tunnel to a path that drops full
 * cells. */
static void copy_knocks(struct link *link, const struct batch *batch, nanos now)
{
    struct train knock = {.count = 1};
    struct batch copy = {.capacity = batch->capacity, .trains = &knock, .train_count = 1};

    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++) {
        for (size_t i = 0; i < train->count; i++) {
            knock.data = train->data + i * train->size;
            knock.size = train->size;
            if (knock.data[0] == TYPE_KNOCK)
                send_by(link, link->way == WAY_UDP ? WAY_GATEWAY : WAY_UDP, &copy, now);
        }
    }
}

static void send_due(struct link *link, nanos now)
{
    const struct batch *batch = driver_due(&link->driver, now);

    if (!batch)
        return;
    send_by(link, link->way, batch, now);
    if (link->fallback && is_knocking(&link->driver.client.knocker))
        copy_knocks(link, batch, now);
    driver_sent(&link->driver);
}

/* Receiving. */

static void settle_on(struct link *link, enum way way)
{
    struct client *client = &link->driver.client;

    link->way = way;
    client->options.window = client->tunnel.window = window_of(link);
    if (link->fallback)
        fallback_forgive(link->fallback);
}

static const struct datagram *peek(struct link *link, enum way way)
{
    if (way == WAY_UDP)
        return direct_peek(&link->direct);
    return carrier_of(link) ? carrier_peek(carrier_of(link)) : NULL;
}

/* Returns whether this way has run dry. */
static bool receive_by(struct link *link, enum way way, nanos now)
{
    const struct knocker *knocker = &link->driver.client.knocker;

    for (const struct datagram *datagram; (datagram = peek(link, way));) {
        bool was_knocking = is_knocking(knocker);

        if (!driver_receive(&link->driver, datagram, now))
            return false;
        way == WAY_UDP ? direct_drop(&link->direct) : carrier_drop(carrier_of(link));
        if (was_knocking && !is_knocking(knocker))
            settle_on(link, way);
    }
    return true;
}

/* The choice of a way. */

static bool has_udp_failed(const struct link *link, nanos now)
{
    const struct knocker *knocker = &link->driver.client.knocker;

    if (knocker->obstacle != VERDICT_UNREACHABLE)
        return knocker->obstacle == VERDICT_PATH_MTU;
    return link->direct.refusal || link->direct.udp.fd < 0 || now - knocker->began >= UDP_PATIENCE;
}

static void seek_gateway(struct link *link, nanos now)
{
    const struct client *client = &link->driver.client;

    if (link->way == WAY_GATEWAY || has_udp_failed(link, now))
        link->fell_back = client->knocks;
    if (now - later(link->fallback->opened, client->knocker.began) >= CARRIER_PATIENCE)
        fallback_abandon(link->fallback);
}

/* Returns when to call it again. */
static nanos tend_gateway(struct link *link, nanos now)
{
    struct client *client = &link->driver.client;
    bool knocks = is_knocking(&client->knocker);

    if (knocks)
        seek_gateway(link, now);
    bool is_wanted =
        knocks ? link->fell_back == client->knocks : client->connected && link->way == WAY_GATEWAY;
    nanos flush_at = carrier_of(link) ? carrier_flush(carrier_of(link), now) : NEVER;
    enum fallback_event event = fallback_tend(link->fallback, is_wanted, now);

    /* A series of knocks is hastened and never restarted, so that it still gives up in time. */
    if (event == FALLBACK_OPENED && knocks)
        client->knocker.due = now;
    else if (event == FALLBACK_LOST && !knocks)
        client_redial(client, &client->options.credentials, now);
    return event == FALLBACK_UNCHANGED ? flush_at : now;
}

nanos link_pump(struct link *link, bool *await_datagram)
{
    struct client *client = &link->driver.client;
    nanos now = clock_now();

    /* A knock that is due leaves by the new socket, which is then there for its answer. */
    if (is_knocking(&client->knocker))
        direct_seek(&link->direct, client->knocker.began, now);
    else if (client->connected)
        direct_settle(&link->direct);
    send_due(link, now);
    bool is_dry = !driver_is_sealed(&link->driver) && receive_by(link, WAY_UDP, now) &&
                  receive_by(link, WAY_GATEWAY, now);

    if (direct_take_refusal(&link->direct) == EMSGSIZE && is_knocking(&client->knocker) &&
        client->knocker.obstacle == VERDICT_UNREACHABLE)
        client->knocker.obstacle = VERDICT_PATH_MTU;
    nanos wake = driver_advance(&link->driver, now);

    if (link->fallback)
        wake = earlier(wake, tend_gateway(link, now));
    *await_datagram = is_dry && !driver_is_sealed(&link->driver);
    bool polls = is_knocking(&client->knocker) && (link->direct.lookup || link->fallback);

    return polls ? earlier(wake, now + SEEK_POLL) : wake;
}

int link_descriptor(const struct link *link, enum way way)
{
    if (way == WAY_UDP)
        return direct_descriptor(&link->direct);
    return link->fallback ? link->fallback->backlog.bell : -1;
}

void link_wait(const struct link *link, nanos deadline, bool await_datagram)
{
    struct timespec timeout = to_timespec(later(deadline - clock_now(), 0));
    struct pollfd ways[WAY_COUNT] = {
        {link_descriptor(link, WAY_UDP), POLLIN, 0},
        {link_descriptor(link, WAY_GATEWAY), POLLIN, 0},
    };

    ppoll(ways, await_datagram ? WAY_COUNT : 0, &timeout, NULL);
}

bool link_hopeless(const struct link *link)
{
    return (!link->direct.sockets || link->direct.refusal == EMSGSIZE) &&
           (!link->fallback || link->fallback->failures >= GATEWAY_TRIES);
}

static void explain_udp(const struct link *link, struct error *error)
{
    const char *endpoint = link->config.endpoint;
    enum verdict obstacle = link->driver.client.knocker.obstacle;
    int refusal = link->direct.refusal;

    if (obstacle == VERDICT_PATH_MTU)
        failed(error, "cannot reach %s with cells of %u bytes. %s", endpoint,
               link->config.credentials.cell_size, verdict_text(obstacle));
    else if (obstacle != VERDICT_UNREACHABLE)
        failed(error, "%s makes no tunnel. %s", endpoint, verdict_text(obstacle));
    else if (link->direct.trouble.text[0])
        *error = link->direct.trouble;
    else if (refusal == ECONNREFUSED)
        failed(error,
               "no answer to the handshake from %s. Nothing listens on that UDP port, or a "
               "firewall rejects it. The service may be down, or may have moved.",
               endpoint);
    else if (refusal)
        failed(error, "no answer to the handshake from %s. The network refuses UDP to it: %s.",
               endpoint, strerror(refusal));
    else
        failed(error, "no answer to the handshake from %s. %s", endpoint, verdict_text(obstacle));
}

void link_explain(const struct link *link, struct error *error)
{
    const struct fallback *fallback = link->fallback;
    struct error udp;

    explain_udp(link, &udp);
    if (!fallback || !fallback->trouble.text[0])
        *error = udp;
    else
        failed(error, "cannot use the gateway %s: %s. UDP failed too: %s", fallback->url,
               fallback->trouble.text, udp.text);
}
