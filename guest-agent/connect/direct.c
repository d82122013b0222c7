#include "connect/direct.h"

#include "connect/endpoints.h"
#include "io/clock.h"
#include "tunnel/congestion.h"

#define LOOKUP_INTERVAL SECOND
/* A router that has killed a flow drops it for good, so unanswered knocks move to a new port. The
 * wait doubles twice, so that on a very slow path an answer still finds its port open. */
#define PORT_PATIENCE (2 * SECOND)
/* A socket buffer of this size needs no drain. */
#define AMPLE_BUFFER (8 * MIB)

static void hang_up(struct direct *direct)
{
    drain_stop(direct->drain);
    direct->drain = NULL;
    udp_close(&direct->udp);
}

static void dial(struct direct *direct, nanos now)
{
    const struct direct_options *options = &direct->options;

    hang_up(direct);
    direct->dialled = now;
    direct->sockets++;
    if (!udp_connect(&direct->udp, &direct->address, options->gso, &direct->trouble))
        return;
    direct->trouble.text[0] = '\0';
    if (options->socket_buffer)
        udp_limit_buffer(&direct->udp, options->socket_buffer);
    if (direct->udp.socket_bytes < AMPLE_BUFFER)
        direct->drain = drain_start(&direct->udp, options->cell_size);
}

void direct_open(struct direct *direct, const struct direct_options *options)
{
    *direct = (struct direct){.options = *options, .udp.fd = -1};
    if (endpoints_resolve(&direct->address, options->endpoint, direct->choice++, &direct->trouble))
        dial(direct, clock_now());
}

void direct_close(struct direct *direct)
{
    lookup_drop(&direct->lookup);
    hang_up(direct);
}

/* In a socket, the kernel charges about twice each cell's size. */
uint32_t direct_window(const struct direct *direct)
{
    if (direct->udp.fd < 0)
        return WINDOW_INITIAL;
    return direct->drain
               ? drain_window(direct->drain)
               : (uint32_t)(direct->udp.socket_bytes / (2 * direct->options.cell_size + 256));
}

int direct_descriptor(const struct direct *direct)
{
    return direct->drain ? direct->drain->backlog.bell : direct->udp.fd;
}

void direct_send(struct direct *direct, const struct batch *batch)
{
    if (direct->udp.fd < 0)
        return;
    udp_prepare(&direct->udp, batch);
    udp_release(&direct->udp, batch);
}

const struct datagram *direct_peek(struct direct *direct)
{
    if (direct->udp.fd < 0)
        return NULL;
    return direct->drain ? backlog_peek(&direct->drain->backlog) : udp_peek(&direct->udp);
}

void direct_drop(struct direct *direct)
{
    direct->drain ? backlog_drop(&direct->drain->backlog) : udp_drop(&direct->udp);
}

int direct_take_refusal(struct direct *direct)
{
    int error = atomic_exchange(&direct->udp.receive_error, 0);

    if (direct->udp.send_error)
        error = direct->udp.send_error;
    direct->udp.send_error = 0;
    if (error)
        direct->refusal = error;
    return error;
}

static void finish_lookup(struct direct *direct, nanos now)
{
    struct address address;

    if (lookup_result(direct->lookup, &address, &direct->trouble) &&
        (direct->udp.fd < 0 || memcmp(&address.any, &direct->address.any, address.size) != 0)) {
        direct->address = address;
        dial(direct, now);
    }
    lookup_drop(&direct->lookup);
}

void direct_seek(struct direct *direct, nanos began, nanos now)
{
    nanos patience = PORT_PATIENCE << MIN(direct->moves, 2);

    if (direct->lookup && lookup_is_done(direct->lookup))
        finish_lookup(direct, now);
    if (!direct->lookup && now - later(direct->looked_up, began) >= LOOKUP_INTERVAL) {
        direct->lookup = lookup_start(direct->options.endpoint, direct->choice++);
        direct->looked_up = now;
    }
    if (direct->sockets && now - later(direct->dialled, began) >= patience) {
        direct->moves++;
        dial(direct, now);
    }
}

void direct_settle(struct direct *direct)
{
    direct->refusal = 0;
    direct->moves = 0;
    lookup_drop(&direct->lookup);
}
