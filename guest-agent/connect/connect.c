#include "connect/connect.h"

#include "connect/proxy.h"
#include "io/clock.h"
#include "sockets/mux.h"
#include "sockets/tcp.h"

#include <malloc.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

struct connector {
    struct loop loop;
    struct link link;
    const char *listen;
    struct watch listener, ways[WAY_COUNT];
    struct proxy proxy;
    struct mux mux;
    uint32_t tunnels, failures, sockets; /* the link's counts, when they were last looked at */
    enum way way;
    bool unreachable;
};

static struct client *client_of(struct mux *mux)
{
    return &CONTAINER_OF(mux, struct connector, mux)->link.driver.client;
}

static bool in_session(const struct client *client)
{
    return client->connected && client->terms.mode == MODE_CONSTANT;
}

static size_t frame_room(struct mux *mux)
{
    size_t room = in_session(client_of(mux)) ? outbound_room(&client_of(mux)->out) : 0;

    return room - MIN(room, FRAME_PREFIX_SIZE);
}

static void send_frame(struct mux *mux, const uint8_t *frame, size_t size)
{
    stream_put(&client_of(mux)->out, frame, size);
}

static void accept_connection(struct watch *watch)
{
    struct connector *connector = CONTAINER_OF(watch, struct connector, listener);
    int fd = tcp_accept(watch->fd);

    if (fd < 0)
        return;
    if (connector->link.driver.client.terms.mode == MODE_EXCHANGE)
        proxy_accept(&connector->proxy, fd);
    else if (connector->link.driver.client.connected)
        mux_accept(&connector->mux, fd);
    else
        close(fd);
}

/* A datagram only has to end the loop's wait, because the link is pumped before each one. */
static void wake(struct watch *watch)
{
    (void)watch;
}

/* Runs at the first tunnel only, so the name that it prints keeps working if the service is
 * renamed. */
static void announce(struct connector *connector)
{
    const struct welcome *terms = &connector->link.driver.client.terms;
    struct door *door = &connector->proxy.door;
    char text[ADDRESS_TEXT_MAX];
    struct address address;

    address_of_socket(&address, connector->listener.fd);
    door_init(door, terms->label, connector->listen, address_text(&address, text));
    /* Both lines leave in one write, because a program may close the pipe after the first. */
    setvbuf(stdout, NULL, _IOFBF, 0);
    printf("listening on %s\n", text);
    if (terms->mode == MODE_EXCHANGE && door_has_name(door))
        printf("open http://%s.localhost:%u/\n", door->label, door->bound.port);
    fflush(stdout);
}

static void report_way(struct connector *connector)
{
    const struct link *link = &connector->link;

    if (link->way == connector->way)
        return;
    connector->way = link->way;
    if (link->way == WAY_GATEWAY)
        say("UDP to %s does not get through, so the tunnel uses a WebSocket to %s",
            link->config.endpoint, link->fallback->url);
    else
        say("the tunnel uses UDP to %s again", link->config.endpoint);
}

/* Reports each outage once. A session's connections do not outlive its tunnel. */
static void follow_tunnel(struct connector *connector)
{
    const struct client *client = &connector->link.driver.client;
    struct error error;

    if (client->tunnels != connector->tunnels || !client->connected)
        mux_close(&connector->mux);
    if (client->tunnels != connector->tunnels) {
        if (!connector->tunnels)
            announce(connector);
        if (connector->unreachable)
            say("%s answers again", connector->link.config.endpoint);
        connector->unreachable = false;
    } else if (client->failures != connector->failures && !connector->unreachable) {
        link_explain(&connector->link, &error);
        say("%s", error.text);
        connector->unreachable = true;
    }
    connector->tunnels = client->tunnels;
    connector->failures = client->failures;
}

static void hand_over(struct connector *connector)
{
    struct client *client = &connector->link.driver.client;
    uint8_t frame[FRAME_MAX];
    size_t size;

    proxy_answer(&connector->proxy);
    while (in_session(client) && stream_take(&client->in, frame, &size))
        mux_receive(&connector->mux, frame, size);
    mux_pump(&connector->mux);
}

static void choose_watches(struct connector *connector, bool await_datagram)
{
    bool has_room =
        connector->proxy.count < PROXY_CONNECTIONS_MAX && connector->mux.count < MUX_CHANNELS_MAX;

    /* Closing the old socket took it out of the loop. */
    if (connector->sockets != connector->link.direct.sockets)
        connector->ways[WAY_UDP].events = 0;
    connector->sockets = connector->link.direct.sockets;
    for (enum way way = 0; way < WAY_COUNT; way++) {
        struct watch *watch = &connector->ways[way];

        watch->fd = link_descriptor(&connector->link, way);
        watch->ready = wake;
        loop_want(&connector->loop, watch, await_datagram && watch->fd >= 0 ? EPOLLIN : 0);
    }
    loop_want(&connector->loop, &connector->listener, connector->tunnels && has_room ? EPOLLIN : 0);
}

static bool run(struct connector *connector, bool wait, struct error *error)
{
    const struct client *client = &connector->link.driver.client;

    while (!connector->loop.stopped) {
        bool await_datagram = false;

        reader_send_due(&connector->proxy.reader, clock_now());
        nanos deadline = link_pump(&connector->link, &await_datagram);

        if (!wait && !client->tunnels && (client->failures || link_hopeless(&connector->link))) {
            link_explain(&connector->link, error);
            return false;
        }
        if (client->session_over) {
            say("the session has run for its whole duration");
            break;
        }
        report_way(connector);
        follow_tunnel(connector);
        hand_over(connector);
        choose_watches(connector, await_datagram);
        loop_wait(&connector->loop, earlier(deadline, reader_deadline(&connector->proxy.reader)));
    }
    return true;
}

static const char *refuse_host(const void *door, const char *host)
{
    if (door_admits(door, host))
        return NULL;
    return "This request is for another host. Use an address that gpace connect printed when it "
           "started.";
}

bool connect_run(const struct connect_options *options, struct error *error)
{
    struct connector connector = {
        .listen = options->listen,
        .listener = {.fd = tcp_listen(options->listen, error), .ready = accept_connection},
        .proxy = {.loop = &connector.loop},
        .mux = {.loop = &connector.loop, .room = frame_room, .send = send_frame},
    };
    struct reader_options reader = options->reader;

    /* Responses reuse warm memory, and no core dump holds the key. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 128 * MIB);
    prctl(PR_SET_DUMPABLE, 0);
    if (connector.listener.fd < 0 || !link_open(&connector.link, &options->link, error))
        return false;
    loop_init(&connector.loop);
    reader.refuse_host = refuse_host;
    reader.context = &connector.proxy.door;
    reader_init(&connector.proxy.reader, &connector.link.driver, &reader);
    bool ran = run(&connector, options->wait, error);

    link_close(&connector.link);
    hand_over(&connector);
    proxy_close(&connector.proxy);
    mux_close(&connector.mux);
    return ran;
}
