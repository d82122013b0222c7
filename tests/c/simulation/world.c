/* Drives the core as HyPace and gpace do. Secrets add wake-ups at both ends, as they do there. */
#include "world.h"

#include "database.h"

#include <inttypes.h>

enum {
    STEPS_MAX = 1000000,
};

void expect(const struct world *world, bool holds, const char *claim)
{
    if (holds)
        return;
    printf("case %" PRIu64 ", at %" PRId64 " ns: it is not true that %s\n", world->scenario->seed,
           world->now, claim);
    fflush(stdout);
    _Exit(EXIT_FAILURE);
}

void world_observe(struct world *world, struct observation observation)
{
    *(struct observation *)fifo_push(&world->trace) = observation;
}

static void open_service(struct world *world, size_t i)
{
    const struct settings *settings = &world->scenario->settings[i];
    const struct site_scenario *site = &world->scenario->sites[i];
    struct service *service = &world->services[i];
    size_t size;
    uint8_t *file =
        database_write(world->scenario->schedules, SCHEDULES, settings->cell_size, &size);

    service_init(service, &world->server, settings, 0);
    service->has_guest = true;
    site_open_to_public(world, i);
    CHECK(schedule_db_init(&service->db, file, size) == NULL);
    site_draw_secrets(world, i);
    if (site->has_pages || site->editions[0].concurrency)
        site_deploy(world, i, 0);
}

static void open_party(struct world *world, size_t i)
{
    const struct party_scenario *scenario = &world->scenario->parties[i];
    struct party *party = &world->parties[i];
    struct client_options options = {
        .credentials.key.id = {(uint8_t)i},
        .credentials.cell_size = world->scenario->settings[scenario->service].cell_size,
        .credentials.is_pinned = true,
        .suite = scenario->suite,
        .window = world->scenario->window,
        .input_delay = ACK_GRID,
        .spool = heap_resize,
    };

    store_le(options.credentials.key.secret, 8, draw(&world->secrets));
    if (scenario->is_public)
        options.credentials.key = world->services[scenario->service].public_key;
    else if (i && scenario->shares_key && scenario[-1].service == scenario->service &&
             !scenario[-1].is_public)
        options.credentials.key = party[-1].key;
    memcpy(options.credentials.service_key, world->services[scenario->service].identity.public_key,
           KEY_SIZE);
    party->key = options.credentials.key;
    client_init(&party->client, &options, 0);
}

static void land_at_host(struct world *world, const struct datagram *datagram)
{
    const uint8_t *id = knock_key_id(datagram->data);

    for (size_t i = 0; datagram->data[0] == TYPE_KNOCK && i < world->scenario->party_count; i++) {
        const struct party_scenario *party = &world->scenario->parties[i];
        struct service *service = &world->services[party->service];

        if (*id == world->parties[i].key.id[0] && (!party->is_public || service->is_public)) {
            host_receive(service, &world->parties[i].key, datagram);
            return;
        }
    }
    server_receive(&world->server, datagram);
}

static void land_flights(struct world *world)
{
    for (struct timer *timer; (timer = timers_due(&world->flights, world->now));) {
        struct flight *flight = CONTAINER_OF(timer, struct flight, timer);
        struct party *party = network_addressee(world, &flight->datagram);

        timers_cancel(&world->flights, timer);
        if (flight->to_host) {
            land_at_host(world, &flight->datagram);
        } else if (party) {
            flight->datagram.peer = (struct peer){0};
            client_receive(&party->client, &flight->datagram);
        }
        free(flight);
    }
}

/* Each step returns when its end next wants to run. */
static nanos step_host(struct world *world)
{
    nanos epoch = world->scenario->epoch;
    nanos deploy_due = world->now % epoch == 0 ? sites_act(world) : world->now;
    nanos others_due = earlier(deploy_due, guests_act(world));

    if (world->now % epoch == 0) {
        batch_reset(&world->host_batch, world->now);
        server_fill(&world->server, &world->host_batch);
        network_send(world, &world->host_batch, NULL);
    }
    return on_grid(later(earlier(others_due, server_deadline(&world->server)), world->now + 1),
                   epoch);
}

static nanos redial_due(const struct world *world, const struct party *party)
{
    const struct party_scenario *scenario = &world->scenario->parties[party - world->parties];

    return scenario->redials && !party->has_redialled ? scenario->rebind_at : NEVER;
}

static nanos step_party(struct world *world, struct party *party)
{
    if (world->now % ACK_GRID == 0) {
        if (redial_due(world, party) <= world->now) {
            struct credentials credentials = party->client.options.credentials;

            client_redial(&party->client, &credentials, world->now);
            party->has_redialled = true;
        }
        party_act(world, party);
        batch_reset(&world->client_batch, world->now);
        client_fill(&party->client, &world->client_batch);
        network_send(world, &world->client_batch, party);
    }
    nanos due = world->now % ACK_GRID == 0 ? party_act(world, party) : world->now;

    due = earlier(due, redial_due(world, party));
    return on_grid(later(earlier(due, client_deadline(&party->client)), world->now + 1), ACK_GRID);
}

static void close_world(struct world *world)
{
    uint64_t billed = 0;

    guests_hear_endings(world);
    for (size_t i = 0; i < world->scenario->party_count; i++) {
        client_stop(&world->parties[i].client);
        for (struct errand *errand = world->parties[i].errands;
             errand < world->parties[i].errands + CALLS_MAX; errand++) {
            expect(world, errand->made == errand->done, "every call ends");
            expect(world, errand->ended == errand->reached_guest,
                   "the guest hears of every ending");
            expect(world,
                   !errand->ended || errand->ending == errand->call.verdict ||
                       errand->call.verdict > VERDICT_UPSTREAM_BROKE ||
                       errand->ending == VERDICT_TUNNEL_LOST,
                   "the guest hears what the client does");
            call_free(&errand->call);
        }
    }
    for (size_t i = 0; i < world->scenario->service_count; i++) {
        struct service *service = &world->services[i];

        expect(world, service_is_empty(service), "an idle host holds nothing");
        world->waits += service->db.concurrency ? service->meter.admission_waits : 0;
        billed += traffic_wire(&service->meter.out);
        service_free(service);
        schedule_db_free(&service->db);
    }
    expect(world, billed == world->host_sent, "the bill is what was sent");
    server_free(&world->server);
    timers_free(&world->flights);
    batch_free(&world->host_batch);
    batch_free(&world->client_batch);
}

void world_play(struct world *world, const struct scenario *scenario, uint64_t secret)
{
    *world = (struct world){
        .scenario = scenario,
        .secret = secret,
        .secrets = secret,
        .fates = ~scenario->seed,
        .trace = FIFO_OF(struct observation),
    };
    server_init(&world->server, 0, scenario->epoch, scenario->input_delay);
    batch_init(&world->host_batch, scenario->batch);
    batch_init(&world->client_batch, 64);
    for (size_t i = 0; i < scenario->service_count; i++)
        open_service(world, i);
    for (size_t i = 0; i < scenario->party_count; i++)
        open_party(world, i);
    secrets_draw(world);

    for (size_t steps = 0; world->now != NEVER; steps++) {
        land_flights(world);
        nanos next = step_host(world);

        for (size_t i = 0; i < scenario->party_count; i++)
            next = earlier(next, step_party(world, &world->parties[i]));
        expect(world, steps < STEPS_MAX, "the world comes to rest");
        world->now = earlier(next, timers_next(&world->flights));
    }
    close_world(world);
}
