/* The reader's home in a service worker: the tunnel's client, joined to the script's clock and
 * WebSocket. reader/reader.h describes the order of the work. */
#include "browser/answers.h"
#include "browser/script.h"
#include "http/parcel.h"

/* A script's timers count whole milliseconds. */
#define STEP MILLISECOND
#define SOCKET_PATIENCE (3 * SECOND)

enum {
    WINDOW = 2048,
};

struct arrived {
    STAILQ_ENTRY(arrived) link;
    nanos stamp;
    size_t taken, size;
    uint8_t parcel[];
};

static struct {
    struct driver driver;
    struct reader reader;
    STAILQ_HEAD(, arrived) arrived;
    uint32_t tunnels, failures; /* the client's counts, when the script last heard of them */
} home;

/* Memory for the script to fill. It may fail, as a response's may. */
void *EXPORT(resize)(void *data, size_t size)
{
    if (size)
        return realloc(data, size);
    free(data);
    return NULL;
}

/* The client has no key until home_greet. Its first knock only makes the script open a socket. */
struct reader *EXPORT(start)(double now)
{
    struct client_options options = {
        .credentials.cell_size = CELL_SIZE_DEFAULT,
        .suite = SUITE_CHACHA_POLY,
        .window = WINDOW,
        .input_delay = STEP,
        .spool = home_resize,
    };

    STAILQ_INIT(&home.arrived);
    driver_init(&home.driver, &options, from_ms(now));
    reader_init(&home.reader, &home.driver,
                &(struct reader_options){.note_bundle = answers_note_bundle});
    return &home.reader;
}

/* With these two, a worker that was stopped serves open pages without a sign on the wire. */
bool EXPORT(recall)(const struct welcome *terms, size_t size)
{
    if (size != sizeof *terms || !client_recall(&home.driver.client, terms))
        return false;
    home.tunnels = home.driver.client.tunnels;
    return true;
}

bool EXPORT(restore)(const uint8_t *bundle, size_t size)
{
    return pages_restore(&home.reader.pages, bundle, size);
}

/* The policy's fields as the newest bundle left them, which name the origins that pages may use. */
const uint8_t *EXPORT(policy)(void)
{
    struct buffer *policy = &home.reader.pages.policy;

    *buffer_reserve(policy, 1) = '\0';
    return buffer_data(policy);
}

/* The socket. */

/* It has opened. `keys` are the key's ID, the key and the service's key. */
bool EXPORT(greet)(const uint8_t *keys, size_t size, uint32_t cell_size, double now)
{
    struct credentials credentials = {.is_pinned = true, .cell_size = cell_size};

    if (size != sizeof credentials.key + KEY_SIZE || cell_size < CELL_SIZE_MIN ||
        cell_size > CELL_SIZE_MAX)
        return false;
    memcpy(&credentials.key, keys, sizeof credentials.key);
    memcpy(credentials.service_key, keys + sizeof credentials.key, KEY_SIZE);
    client_redial(&home.driver.client, &credentials, from_ms(now));
    return true;
}

/* It has closed. After a refusal no call may wait, or it could leave after it was said to fail. */
void EXPORT(closed)(bool is_refused)
{
    struct client *client = &home.driver.client;
    struct credentials credentials = client->options.credentials;

    if (is_refused)
        client_stop(client);
    else if (client->connected && !client->running_count)
        client_hang_up(client);
    client->options.credentials = credentials;
}

void EXPORT(receive)(const uint8_t *parcel, size_t size, double now)
{
    struct arrived *arrived = must(malloc(sizeof *arrived + size));

    *arrived = (struct arrived){.stamp = from_ms(now), .size = size};
    memcpy(arrived->parcel, parcel, size);
    STAILQ_INSERT_TAIL(&home.arrived, arrived, link);
}

static void send_due(nanos now)
{
    const struct batch *batch = driver_due(&home.driver, now);
    struct buffer parcel = {0};

    if (!batch)
        return;
    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++) {
        for (size_t i = 0; i < train->count; i++) {
            while (!parcel_add(&parcel, train->data + i * train->size, train->size)) {
                script_send(buffer_data(&parcel), parcel.size);
                buffer_consume(&parcel, parcel.size);
            }
        }
    }
    script_send(buffer_data(&parcel), parcel.size);
    buffer_free(&parcel);
    driver_sent(&home.driver);
}

static void receive_due(nanos now)
{
    for (struct arrived *arrived; (arrived = STAILQ_FIRST(&home.arrived));) {
        struct datagram datagram = {.stamp = arrived->stamp};
        size_t size = parcel_take(&datagram, arrived->parcel + arrived->taken,
                                  arrived->size - arrived->taken);

        if (!size) {
            STAILQ_REMOVE_HEAD(&home.arrived, link);
            free(arrived);
        } else if (driver_receive(&home.driver, &datagram, now)) {
            arrived->taken += size;
        } else {
            return;
        }
    }
}

static void report(const struct client *client, nanos now)
{
    if (client->tunnels != home.tunnels)
        script_welcomed(&client->terms, sizeof client->terms);
    if (client->failures != home.failures)
        script_failed(verdict_code(client->knocker.obstacle),
                      verdict_text(client->knocker.obstacle));
    if (is_knocking(&client->knocker) && now - client->knocker.began >= SOCKET_PATIENCE)
        script_stalled();
    home.tunnels = client->tunnels;
    home.failures = client->failures;
}

/* Does what is due. Returns when to call it again, which may be at infinity. */
double EXPORT(pump)(double time)
{
    nanos now = from_ms(time);

    reader_send_due(&home.reader, now);
    send_due(now);
    receive_due(now);
    nanos wake = driver_advance(&home.driver, now);

    report(&home.driver.client, now);
    answers_announce(&home.reader, now);
    wake = earlier(wake, reader_deadline(&home.reader));
    return wake == NEVER ? __builtin_inf() : (double)wake / MILLISECOND;
}
