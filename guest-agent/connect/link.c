#include "connect/link.h"

#include "connect/spool.h"
#include "io/clock.h"

#include <errno.h>
#include <poll.h>

/* The socket is kept if it still works, because the host would have to validate a new port. */
static void dial(struct link *link, nanos now)
{
    struct address address;
    int error = link->udp.send_error;
    bool sound = link->udp.fd >= 0 && (!error || error == ECONNREFUSED || error == EMSGSIZE);

    link->dialled = now;
    if (!address_resolve(&address, link->config.endpoint, link->choice++, &link->trouble))
        return;
    link->trouble.text[0] = '\0';
    if (sound && memcmp(&address.any, &link->address.any, address.size) == 0)
        return;
    link->address = address;
    link->sockets++;
    udp_close(&link->udp);
    if (udp_connect(&link->udp, &address, link->gso, &link->trouble))
        link->driver.client.options.socket_bytes = link->udp.socket_bytes;
}

bool link_open(struct link *link, const struct link_options *options, struct error *error)
{
    *link = (struct link){.udp.fd = -1, .gso = options->gso};
    if (!config_load(&link->config, options->config, options->endpoint, error))
        return false;
    dial(link, clock_now());
    struct client_options client = {
        .key = link->config.key,
        .cell_size = link->config.cell_size,
        .duration_s = options->duration_s,
        .socket_bytes = link->udp.socket_bytes,
        .input_delay = ACK_GRID,
        .spool = spool_resize,
    };

    driver_init(&link->driver, &client, clock_now());
    secret_wipe(&client.key, sizeof client.key);
    secret_wipe(&link->config.key, sizeof link->config.key);
    return true;
}

void link_close(struct link *link)
{
    driver_stop(&link->driver);
    udp_close(&link->udp);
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

/* Returns whether the socket has run dry. */
static bool receive_due(struct link *link, nanos now)
{
    if (link->udp.fd < 0 || driver_is_sealed(&link->driver))
        return false;
    for (const struct datagram *datagram; (datagram = udp_peek(&link->udp)); udp_drop(&link->udp))
        if (!driver_receive(&link->driver, datagram, now))
            return false;
    return true;
}

nanos link_pump(struct link *link, bool *await_datagram)
{
    const struct client *client = &link->driver.client;
    nanos now = clock_now();

    send_due(link, now);
    if (client->knock && now - later(link->dialled, client->knock_began) >= SECOND)
        dial(link, now);
    bool is_dry = receive_due(link, now);
    nanos wake = driver_advance(&link->driver, now);

    *await_datagram = is_dry && !driver_is_sealed(&link->driver);
    return wake;
}

void link_wait(const struct link *link, nanos deadline, bool await_datagram)
{
    struct timespec timeout = to_timespec(later(deadline - clock_now(), 0));

    ppoll(&(struct pollfd){link->udp.fd, POLLIN, 0}, await_datagram, &timeout, NULL);
}

bool link_hopeless(const struct link *link)
{
    return !link->sockets || link->udp.send_error == EMSGSIZE;
}

void link_explain(const struct link *link, struct error *error)
{
    const char *endpoint = link->config.endpoint;

    if (link->trouble.text[0])
        *error = link->trouble;
    else if (link->udp.send_error == EMSGSIZE)
        failed(error,
               "cannot reach %s: a cell of %u bytes does not fit the path's MTU. Use a service "
               "with a smaller cell_size",
               endpoint, link->config.cell_size);
    else if (link->driver.client.obstacle == VERDICT_NO_SCHEDULES)
        failed(error, "%s makes no tunnel. %s", endpoint, verdict_text(VERDICT_NO_SCHEDULES));
    else
        failed(error, "no answer to the handshake from %s. %s", endpoint,
               verdict_text(VERDICT_UNREACHABLE));
}
