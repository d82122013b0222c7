#include "connect/link.h"

#include "connect/spool.h"
#include "io/clock.h"

#include <errno.h>
#include <openssl/crypto.h>
#include <poll.h>

enum {
    BATCH_CELLS = 256,
    /* So that a flood cannot starve the local connections. */
    INPUTS_MAX = 1024,
};

#define STEP ACK_GRID

/* The socket is kept if it can be: a new port would have to be validated. */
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
        link->client.options.socket_bytes = link->udp.socket_bytes;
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
        .input_delay = STEP,
        .spool = spool_resize,
    };

    client_init(&link->client, &client, clock_now());
    secret_wipe(&client.key, sizeof client.key);
    secret_wipe(&link->config.key, sizeof link->config.key);
    batch_init(&link->batch, BATCH_CELLS);
    TAILQ_INIT(&link->ready);
    return true;
}

static void publish(struct link *link)
{
    for (struct call *call; (call = client_take_done(&link->client));)
        TAILQ_INSERT_TAIL(&link->ready, call, link);
}

void link_close(struct link *link)
{
    client_stop(&link->client);
    publish(link);
    batch_free(&link->batch);
    udp_close(&link->udp);
}

struct call *link_take_ready(struct link *link)
{
    struct call *call = TAILQ_FIRST(&link->ready);

    if (call)
        TAILQ_REMOVE(&link->ready, call, link);
    return call;
}

static const struct datagram *peek(struct link *link)
{
    return link->udp.fd >= 0 ? udp_peek(&link->udp) : NULL;
}

static void release(struct link *link)
{
    if (link->udp.fd >= 0) {
        udp_prepare(&link->udp, &link->batch);
        udp_release(&link->udp, &link->batch);
    }
    batch_reset(&link->batch, link->batch.release);
    publish(link);
}

static void prepare(struct link *link, nanos boundary)
{
    const struct datagram *datagram;

    for (int left = INPUTS_MAX;
         left && (datagram = peek(link)) && datagram->stamp + STEP <= boundary; left--) {
        client_receive(&link->client, datagram);
        udp_drop(&link->udp);
    }
    batch_reset(&link->batch, boundary);
    client_fill(&link->client, &link->batch);
}

static nanos next_boundary(struct link *link, bool *await_datagram)
{
    const struct datagram *held = peek(link);
    nanos due = earlier(client_deadline(&link->client), held ? held->stamp + STEP : NEVER);

    *await_datagram = !held && link->udp.fd >= 0;
    return on_grid(later(due, link->batch.release + 1), STEP);
}

nanos link_pump(struct link *link, bool *await_datagram)
{
    const struct client *client = &link->client;
    nanos now = clock_now();

    if (link->batch.train_count && now >= link->batch.release)
        release(link);
    if (client->knock && now - later(link->dialled, client->knock_began) >= SECOND)
        dial(link, now);
    if (!link->batch.train_count && next_boundary(link, await_datagram) - STEP <= now)
        prepare(link, on_grid(now + 1, STEP));
    if (link->batch.train_count) {
        *await_datagram = false;
        return link->batch.release;
    }
    publish(link);
    return next_boundary(link, await_datagram) - STEP;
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
    else if (link->client.obstacle == VERDICT_NO_SCHEDULES)
        failed(error, "%s makes no tunnel. %s", endpoint, verdict_text(VERDICT_NO_SCHEDULES));
    else
        failed(error, "no answer to the handshake from %s. %s", endpoint,
               verdict_text(VERDICT_UNREACHABLE));
}
