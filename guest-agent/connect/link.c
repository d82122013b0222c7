#include "connect/link.h"

#include "connect/spool.h"
#include "io/clock.h"
#include "tunnel/ipsec_mb.h"

#include <errno.h>
#include <poll.h>

#define LOOKUP_INTERVAL SECOND
#define LOOKUP_POLL (10 * MILLISECOND)
/* A router that has killed a flow drops it for good, so unanswered knocks move to a new port. The
 * wait doubles twice, so that on a very slow path an answer still finds its port open. */
#define PORT_PATIENCE (2 * SECOND)
/* A socket buffer of this size needs no drain. */
#define AMPLE_BUFFER (8 * MIB)

static void hang_up(struct link *link)
{
    drain_stop(link->drain);
    link->drain = NULL;
    udp_close(&link->udp);
}

/* The cells that may be in flight. In a socket, the kernel charges about twice each one's size. */
static uint32_t window_of(const struct link *link)
{
    uint32_t cell_size = link->config.credentials.cell_size;

    return link->drain ? drain_window(cell_size)
                       : (uint32_t)(link->udp.socket_bytes / (2 * cell_size + 256));
}

static void dial(struct link *link, nanos now)
{
    hang_up(link);
    link->dialled = now;
    link->sockets++;
    if (!udp_connect(&link->udp, &link->address, link->options.gso, &link->trouble))
        return;
    link->trouble.text[0] = '\0';
    if (link->options.socket_buffer)
        udp_limit_buffer(&link->udp, link->options.socket_buffer);
    if (link->udp.socket_bytes < AMPLE_BUFFER)
        link->drain = drain_start(&link->udp, link->config.credentials.cell_size);
    link->driver.client.options.window = window_of(link);
}

bool link_open(struct link *link, const struct link_options *options, struct error *error)
{
    *link = (struct link){.udp.fd = -1, .options = *options};
    if (!config_load(&link->config, options->config, options->endpoint, error))
        return false;
    ipsec_mb_load();
    if (address_resolve(&link->address, link->config.endpoint, link->choice++, &link->trouble))
        dial(link, clock_now());
    struct client_options client = {
        .credentials = link->config.credentials,
        .suite = options->suite,
        .duration_s = options->duration_s,
        .window = link->udp.fd < 0 ? WINDOW_INITIAL : window_of(link),
        .input_delay = ACK_GRID,
        .spool = spool_resize,
    };

    driver_init(&link->driver, &client, clock_now());
    secret_wipe(&client.credentials.key, sizeof client.credentials.key);
    secret_wipe(&link->config.credentials.key, sizeof link->config.credentials.key);
    return true;
}

void link_close(struct link *link)
{
    driver_stop(&link->driver);
    lookup_drop(link->lookup);
    link->lookup = NULL;
    hang_up(link);
}

static void send_due(struct link *link, nanos now)
{
    const struct batch *batch = driver_due(&link->driver, now);

    if (!batch)
        return;
    if (link->udp.fd >= 0) {
        udp_prepare(&link->udp, batch);
        udp_release(&link->udp, batch);
    }
    driver_sent(&link->driver);
}

static const struct datagram *peek(struct link *link)
{
    return link->drain ? drain_peek(link->drain) : udp_peek(&link->udp);
}

/* Returns whether the socket has run dry. */
static bool receive_due(struct link *link, nanos now)
{
    if (link->udp.fd < 0 || driver_is_sealed(&link->driver))
        return false;
    for (const struct datagram *datagram; (datagram = peek(link));) {
        if (!driver_receive(&link->driver, datagram, now))
            return false;
        link->drain ? drain_drop(link->drain) : udp_drop(&link->udp);
    }
    return true;
}

static void finish_lookup(struct link *link, nanos now)
{
    struct address address;

    if (lookup_result(link->lookup, &address, &link->trouble) &&
        (link->udp.fd < 0 || memcmp(&address.any, &link->address.any, address.size) != 0)) {
        link->address = address;
        dial(link, now);
    }
    lookup_drop(link->lookup);
    link->lookup = NULL;
}

static void note_refusal(struct link *link)
{
    struct knocker *knocker = &link->driver.client.knocker;
    int error = atomic_exchange(&link->udp.receive_error, 0);

    if (link->udp.send_error)
        error = link->udp.send_error;
    link->udp.send_error = 0;
    if (error)
        link->refusal = error;
    if (error == EMSGSIZE && is_knocking(knocker))
        knocker->obstacle = VERDICT_PATH_MTU;
}

/* While knocks go unanswered, tries the name's other addresses, and other ports of its own. */
static void seek(struct link *link, nanos now)
{
    nanos began = link->driver.client.knocker.began;

    if (link->lookup && lookup_is_done(link->lookup))
        finish_lookup(link, now);
    if (!link->lookup && now - later(link->looked_up, began) >= LOOKUP_INTERVAL) {
        link->lookup = lookup_start(link->config.endpoint, link->choice++);
        link->looked_up = now;
    }
    if (link->sockets && now - later(link->dialled, began) >= PORT_PATIENCE
                                                                  << MIN(link->moves, 2)) {
        link->moves++;
        dial(link, now);
    }
}

nanos link_pump(struct link *link, bool *await_datagram)
{
    const struct client *client = &link->driver.client;
    nanos now = clock_now();

    /* A knock that is due leaves by the new socket, which is then there for its answer. */
    if (is_knocking(&client->knocker)) {
        seek(link, now);
    } else if (client->connected) {
        link->refusal = 0;
        link->moves = 0;
        lookup_drop(link->lookup);
        link->lookup = NULL;
    }
    send_due(link, now);
    bool is_dry = receive_due(link, now);

    note_refusal(link);
    nanos wake = driver_advance(&link->driver, now);

    *await_datagram = is_dry && !driver_is_sealed(&link->driver);
    return link->lookup && is_knocking(&client->knocker) ? earlier(wake, now + LOOKUP_POLL) : wake;
}

int link_descriptor(const struct link *link)
{
    return link->drain ? link->drain->ready : link->udp.fd;
}

void link_wait(const struct link *link, nanos deadline, bool await_datagram)
{
    struct timespec timeout = to_timespec(later(deadline - clock_now(), 0));

    ppoll(&(struct pollfd){link_descriptor(link), POLLIN, 0}, await_datagram, &timeout, NULL);
}

bool link_hopeless(const struct link *link)
{
    return !link->sockets || link->refusal == EMSGSIZE;
}

void link_explain(const struct link *link, struct error *error)
{
    const char *endpoint = link->config.endpoint;
    enum verdict obstacle = link->driver.client.knocker.obstacle;

    if (obstacle == VERDICT_PATH_MTU)
        failed(error, "cannot reach %s with cells of %u bytes. %s", endpoint,
               link->config.credentials.cell_size, verdict_text(obstacle));
    else if (obstacle != VERDICT_UNREACHABLE)
        failed(error, "%s makes no tunnel. %s", endpoint, verdict_text(obstacle));
    else if (link->trouble.text[0])
        *error = link->trouble;
    else if (link->refusal == ECONNREFUSED)
        failed(error,
               "no answer to the handshake from %s. Nothing listens on that UDP port, or a "
               "firewall rejects it. The service may be down, or may have moved.",
               endpoint);
    else if (link->refusal)
        failed(error, "no answer to the handshake from %s. The network refuses UDP to it: %s.",
               endpoint, strerror(link->refusal));
    else
        failed(error, "no answer to the handshake from %s. %s", endpoint, verdict_text(obstacle));
}
