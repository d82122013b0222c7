#include "connect/link.h"
#include "http/name.h"
#include "io/clock.h"
#include "libgpace/error.h"
#include "libgpace/gpace.h"

/* Between calls nobody answers the host's resends, and in the end it drops the tunnel. */
#define UNATTENDED_MAX (20 * SECOND)

struct gpace_client {
    struct link link;
    struct call call;
};

/* The tunnel runs only within a call, so each sends all that it owes before it returns. */
static void pump_until(struct link *link, bool (*finished)(const struct link *link))
{
    for (;;) {
        bool await_datagram = false;
        nanos deadline = link_pump(link, &await_datagram);

        if (finished(link) && !driver_is_sealed(&link->driver))
            return;
        link_wait(link, deadline, await_datagram);
    }
}

static bool handshake_over(const struct link *link)
{
    const struct client *client = &link->driver.client;

    if (!client->connected)
        return client->failures || link_hopeless(link);
    return client->terms.mode != MODE_EXCHANGE || TAILQ_EMPTY(&client->tunnel.sending);
}

static bool call_over(const struct link *link)
{
    return !TAILQ_EMPTY(&link->driver.done);
}

struct gpace_client *gpace_client_open(const char *config, const char *endpoint)
{
    struct gpace_client *client = NEW(struct gpace_client);
    struct link *link = &client->link;

    if (!link_open(link, &(struct link_options){config, endpoint, .gso = true}, last_error())) {
        free(client);
        return NULL;
    }
    pump_until(link, handshake_over);
    if (!link->driver.client.connected)
        link_explain(link, last_error());
    else if (link->driver.client.terms.mode != MODE_EXCHANGE)
        failed(last_error(), "the service is in constant mode: reach it through gpace connect");
    else
        return client;
    gpace_client_close(client);
    return NULL;
}

void gpace_client_close(struct gpace_client *client)
{
    if (!client)
        return;
    link_close(&client->link);
    call_free(&client->call);
    free(client);
}

int gpace_client_call(struct gpace_client *client, const char *name, const void *request,
                      size_t size, struct gpace_message *response)
{
    const struct call *call = &client->call;
    uint8_t hashes[REQUEST_PREFIX_SIZE];
    char *path = must(strdup(name));

    name_hashes(hashes, path, name_of_path(path, strlen(path)), "", 0);
    free(path);
    call_free(&client->call);
    if (clock_now() - client->link.driver.client.tunnel.heard > UNATTENDED_MAX)
        client_hang_up(&client->link.driver.client);
    client->call.has_body = true;
    client_call(&client->link.driver.client, &client->call, hashes, size ? request : "", size,
                clock_now());
    pump_until(&client->link, call_over);
    driver_take_done(&client->link.driver);
    /* Nobody would finish a handshake for new terms before the next call, so that call makes it. */
    if (!client_knows_terms(&client->link.driver.client))
        client_hang_up(&client->link.driver.client);
    if (call->verdict != VERDICT_OK) {
        failed(last_error(), "%s: %s", verdict_code(call->verdict), verdict_text(call->verdict));
        return -1;
    }
    *response = (struct gpace_message){.data = call->body, .size = call->body_size};
    return 0;
}
