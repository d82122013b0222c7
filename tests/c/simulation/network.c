/* The network's choices come from the scenario's seed, in the order in which datagrams are sent. So
 * both worlds drop, delay, reorder and duplicate the same ones, for as long as their traces agree.
 */
#include "world.h"

static uint32_t port_of(const struct world *world, const struct party *party)
{
    size_t i = (size_t)(party - world->parties);

    return (uint32_t)i + (world->now >= world->scenario->parties[i].rebind_at ? PORT_REBOUND : 0);
}

struct party *network_addressee(struct world *world, const struct datagram *datagram)
{
    for (size_t i = 0; i < world->scenario->party_count; i++)
        if (port_of(world, &world->parties[i]) == datagram->peer.port)
            return &world->parties[i];
    return NULL;
}

static uint8_t *launch(struct world *world, const uint8_t *data, size_t size, uint32_t port,
                       bool to_host, nanos delay)
{
    struct flight *flight = must(malloc(sizeof *flight + size));
    nanos stamp = world->now + delay;

    *flight = (struct flight){
        .datagram = {.data = flight->data, .size = size, .peer.port = port, .stamp = stamp},
        .to_host = to_host,
    };
    memcpy(flight->data, data, size);
    timers_set(&world->flights, &flight->timer,
               to_host ? on_grid(server_effect(&world->server, stamp), world->scenario->epoch)
                       : on_grid(stamp + ACK_GRID, ACK_GRID));
    return flight->data;
}

static nanos draw_delay(struct world *world)
{
    const struct scenario *scenario = world->scenario;
    nanos delay = scenario->latency + between(&world->fates, 0, (uint64_t)scenario->jitter);

    return delay +
           (one_in(&world->fates, scenario->hold_odds) ? between(&world->fates, 0, 400000000) : 0);
}

/* A copy from the attacker's own address, racing the original, and a stranger's forgery. */
static void attack(struct world *world, const uint8_t *data, size_t size)
{
    nanos delay = one_in(&world->fates, 2) ? 1 : draw_delay(world);
    size_t sealed = size - (data[0] == TYPE_KNOCK ? TRAILER_SIZE : 0);

    launch(world, data, size, PORT_ATTACKER, true, delay);
    world->attacker_sent += size;
    launch(world, data, size, PORT_STRANGER, true, delay)[between(&world->fates, 0, 7)] ^= 0x40;
    launch(world, data, size, PORT_STRANGER, true, delay)[sealed - 1] ^= 1;
}

/* How long a datagram waits at the bottleneck, or NEVER if the queue is full. */
static nanos pass_bottleneck(struct world *world, size_t size)
{
    nanos queued = later(world->bottleneck_free - world->now, 0);

    world->overflows += queued > world->scenario->queue;
    if (queued > world->scenario->queue)
        return NEVER;
    world->bottleneck_free = world->now + queued + (nanos)size * world->scenario->byte_time;
    return queued;
}

static void carry(struct world *world, const uint8_t *data, size_t size, uint32_t port,
                  bool to_host)
{
    const struct scenario *scenario = world->scenario;
    bool in_outage = world->now >= scenario->outage_from && world->now < scenario->outage_until;
    bool is_too_large = world->now < scenario->narrow_until && size > CELL_SIZE_MIN;

    world_observe(world,
                  (struct observation){world->now, port, to_host ? TO_HOST : FROM_HOST, size});
    world->host_sent += to_host ? 0 : size;
    world->attacker_got += port == PORT_ATTACKER ? size : 0;
    expect(world, port != PORT_STRANGER, "a stranger gets silence");
    expect(world, world->attacker_got <= world->attacker_sent,
           "a replay draws no more than itself");
    if (to_host && one_in(&world->fates, scenario->attack_odds))
        attack(world, data, size);
    if (in_outage || is_too_large || one_in(&world->fates, scenario->drop_odds))
        return;
    nanos queued = to_host ? 0 : pass_bottleneck(world, size);

    if (queued == NEVER)
        return;
    do
        launch(world, data, size, port, to_host, queued + draw_delay(world));
    while (one_in(&world->fates, scenario->copy_odds));
}

static void carry_from_party(struct world *world, uint8_t *data, size_t size, uint32_t port)
{
    size_t i = port % PORT_REBOUND, socket = port / PORT_REBOUND;

    if (data[0] == TYPE_KNOCK) {
        store_le(data + size - TRAILER_SIZE, HINT_SIZE, world->scenario->parties[i].tags[socket]);
        world->parties[i].has_knocked[socket] = true;
    }
    carry(world, data, size, port, true);
}

static void carry_from_host(struct world *world, const uint8_t *data, size_t size, uint32_t port)
{
    size_t i = port % PORT_REBOUND, socket = port / PORT_REBOUND;

    if (port < PORT_ATTACKER && world->scenario->parties[i].is_public)
        expect(world, world->parties[i].has_knocked[socket],
               "a public reader is answered only where it has knocked");
    carry(world, data, size, port, false);
}

void network_send(struct world *world, const struct batch *batch, const struct party *from)
{
    for (const struct train *train = batch->trains; train < batch->trains + batch->train_count;
         train++) {
        for (uint8_t *data = train->data; data < train->data + train->count * train->size;
             data += train->size) {
            if (from)
                carry_from_party(world, data, train->size, port_of(world, from));
            else
                carry_from_host(world, data, train->size, train->peer.port);
        }
    }
}
