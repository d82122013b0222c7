/* All that must not show: sizes, contents, the guests' conduct and the readers' pace. */
#include "world.h"

enum {
    LABEL_SIZE = 2, /* a request or a frame starts with its party and its call */
    BYTES_MAX = 8 << 20,
};

static uint8_t scratch[BYTES_MAX];

static void fill(uint8_t *to, size_t size, uint64_t key, uint64_t offset)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)((offset + i + 1) * (key | 1) * 0x9e3779b97f4a7c15U >> 56);
}

static bool matches(const uint8_t *data, size_t size, uint64_t key, uint64_t offset)
{
    fill(scratch, size, key, offset);
    return size == 0 || memcmp(data, scratch, size) == 0;
}

static const struct party_scenario *scenario_of(const struct world *world,
                                                const struct party *party)
{
    return &world->scenario->parties[party - world->parties];
}

static const struct settings *settings_of(const struct world *world, const struct party *party)
{
    return &world->scenario->settings[scenario_of(world, party)->service];
}

static const struct site_scenario *site_of(const struct world *world, const struct party *party)
{
    return &world->scenario->sites[scenario_of(world, party)->service];
}

static uint64_t key_of(const struct world *world, const void *owner)
{
    return world->secret + 2 * (uint64_t)((const char *)owner - (const char *)world);
}

static size_t capacity_of(const struct world *world, const struct party *party, size_t call)
{
    uint8_t name = scenario_of(world, party)->calls[call].name;
    uint32_t cells =
        world->scenario->schedules[name >= 1 && name <= SCHEDULES ? name - 1 : 0].cells;

    return cells * (settings_of(world, party)->cell_size - CELL_OVERHEAD) - RESPONSE_PREFIX_SIZE;
}

static nanos pause_of_up_to(struct world *world, nanos most)
{
    return world->now + between(&world->secrets, 1, (uint64_t)most);
}

void secrets_draw(struct world *world)
{
    uint64_t *state = &world->secrets;

    world->guest_wakes = one_in(state, 8) ? between(state, 0, 400000000) : 0;
    for (struct party *party = world->parties;
         party < world->parties + world->scenario->party_count; party++) {
        for (size_t i = 0; i < scenario_of(world, party)->call_count; i++) {
            size_t capacity = capacity_of(world, party, i);
            size_t sizes[] = {0, capacity, capacity + 1, between(state, 0, 2 * capacity),
                              between(state, 0, capacity)};
            struct errand *errand = &party->errands[i];

            errand->request_size =
                between(state, LABEL_SIZE,
                        site_room(site_of(world, party), settings_of(world, party),
                                  scenario_of(world, party)->calls[i].has_body));
            errand->response_size = sizes[one_in(state, 2) ? 4 : between(state, 0, 3)];
            errand->conduct = one_in(state, 2) ? GUEST_PROMPT : between(state, 1, GUEST_FAILS);
        }
    }
}

/* Sessions. */

static nanos write_frames(struct world *world, struct flow *flow, struct outbound *out)
{
    if (flow->write_due > world->now)
        return flow->write_due;
    for (uint32_t left = between(&world->secrets, 0, 12); left; left--) {
        size_t size = between(&world->secrets, 0, one_in(&world->secrets, 2) ? FRAME_MAX : 300);

        fill(scratch, size, key_of(world, flow), flow->written);
        if (stream_put(out, scratch, size))
            flow->written += size;
    }
    return flow->write_due = pause_of_up_to(world, SECOND / 2);
}

static nanos read_frames(struct world *world, struct flow *flow, struct inbound *in)
{
    uint8_t frame[FRAME_MAX];

    if (flow->read_due > world->now)
        return flow->read_due;
    for (size_t size; stream_take(in, frame, &size); flow->read += size, world->intact_frames++)
        expect(world, matches(frame, size, key_of(world, flow), flow->read), "frames are intact");
    return flow->read_due = pause_of_up_to(world, one_in(&world->secrets, 4) ? SECOND : SECOND / 5);
}

static nanos serve_session(struct world *world, struct exchange *session)
{
    for (struct party *party = world->parties; party < world->parties + PARTIES_MAX; party++) {
        if (party->client.connected && party->tunnel == session->tunnel->index) {
            nanos write_due = write_frames(world, &party->down, &session->response);

            return earlier(write_due, read_frames(world, &party->up, &session->request));
        }
    }
    return NEVER;
}

static nanos use_session(struct world *world, struct party *party)
{
    struct client *client = &party->client;

    if (!client->connected)
        return NEVER;
    if (party->tunnel != client->tunnel.index) {
        party->tunnel = client->tunnel.index;
        party->up = party->down = (struct flow){0};
    }
    nanos write_due = write_frames(world, &party->up, &client->out);

    return earlier(write_due, read_frames(world, &party->down, &client->in));
}

/* Exchanges, at the guest. */

static struct errand *errand_of(struct world *world, const struct exchange *exchange)
{
    size_t size;
    const uint8_t *request = exchange_request(exchange, &size);

    expect(world, size >= LABEL_SIZE && request[0] < PARTIES_MAX && request[1] < CALLS_MAX,
           "a request has its label");
    struct errand *errand = &world->parties[request[0]].errands[request[1]];

    expect(world,
           size == errand->request_size &&
               matches(request + LABEL_SIZE, size - LABEL_SIZE, key_of(world, &errand->call), 0),
           "a request is intact");
    return errand;
}

static void take_request(struct world *world, struct exchange *exchange)
{
    struct errand *errand = errand_of(world, exchange);

    /* The sid is public, and so is whether it comes in time. */
    exchange_name_sid(exchange, errand->sid);
    if (world->now < world->guest_wakes)
        return;
    expect(world, !errand->reached_guest, "a request reaches the guest once");
    site_check_recipe(world, exchange, errand);
    errand->reached_guest = exchange->handed = true;
    errand->id = exchange->entry.key;
    errand->guest_due =
        errand->conduct == GUEST_PROMPT ? world->now : pause_of_up_to(world, 40 * MILLISECOND);
    /* A bundle leaves out what would not fit. The guest that names a sid knows its own room. */
    if (exchange->lease && !exchange->service->settings.sid_deadline_us) {
        errand->response_size = MIN(errand->response_size, exchange->recipe.room);
        errand->is_bundle = true;
    }
    exchange_handed(exchange);
}

static nanos answer(struct world *world, struct service *service, struct errand *errand)
{
    struct exchange *exchange =
        errand->reached_guest ? service_exchange(service, errand->id) : NULL;

    if (!exchange || errand->guest_due > world->now)
        return exchange ? errand->guest_due : NEVER;
    size_t left = errand->response_size - errand->written;
    size_t size = errand->conduct == GUEST_PROMPT || one_in(&world->secrets, 3)
                      ? left
                      : between(&world->secrets, 0, left);
    uint8_t *to = exchange_append(exchange, size);

    if (to)
        fill(to, size, key_of(world, &errand->id), errand->written);
    errand->written += size;
    if (size < left)
        return errand->guest_due = pause_of_up_to(world, 10 * MILLISECOND);
    if (errand->conduct != GUEST_DEAD)
        exchange_end(exchange, errand->conduct == GUEST_FAILS ? VERDICT_GUEST_FAILED : VERDICT_OK);
    return errand->guest_due = NEVER;
}

static void hear_ending(struct world *world, const struct ending *ending)
{
    for (struct party *party = world->parties; party < world->parties + PARTIES_MAX; party++) {
        for (struct errand *errand = party->errands; errand < party->errands + CALLS_MAX;
             errand++) {
            if (errand->reached_guest && errand->id == ending->id) {
                errand->ended = true;
                errand->ending = ending->verdict;
            }
        }
    }
}

void guests_hear_endings(struct world *world)
{
    for (size_t i = 0; i < world->scenario->service_count; i++)
        for (struct fifo *endings = &world->services[i].endings; endings->count; fifo_pop(endings))
            hear_ending(world, fifo_at(endings, 0));
}

nanos guests_act(struct world *world)
{
    nanos due = world->now < world->guest_wakes ? world->guest_wakes : NEVER;

    for (size_t i = 0; i < world->scenario->service_count; i++) {
        for (struct exchange *each = TAILQ_FIRST(&world->services[i].to_hand), *next; each;
             each = next) {
            next = TAILQ_NEXT(each, handing);
            if (each->request.is_stream)
                due = earlier(due, serve_session(world, each));
            else
                take_request(world, each);
        }
        exchanges_pad(&world->services[i], between(&world->secrets, 0, 5000));
    }
    for (size_t i = 0; i < world->scenario->party_count; i++)
        for (size_t j = 0; j < CALLS_MAX; j++)
            due = earlier(due, answer(world, &world->services[world->scenario->parties[i].service],
                                      &world->parties[i].errands[j]));
    return due;
}

/* Exchanges, at the client. */

static void make_call(struct world *world, struct party *party, size_t number)
{
    struct errand *errand = &party->errands[number];
    const struct call_scenario *call = &scenario_of(world, party)->calls[number];
    uint8_t hashes[REQUEST_PREFIX_SIZE] = {0xff};

    hashes[NAME_HASH_SIZE] = errand->sid = call->name;
    errand->recipe = NO_RECIPE;
    errand->call.has_body = call->has_body;
    if (site_of(world, party)->has_pages)
        site_name_call(world, site_of(world, party), call, errand, hashes);
    scratch[0] = (uint8_t)(party - world->parties);
    scratch[1] = (uint8_t)number;
    fill(scratch + LABEL_SIZE, errand->request_size - LABEL_SIZE, key_of(world, &errand->call), 0);
    errand->made = true;
    client_call(&party->client, &errand->call, hashes, scratch, errand->request_size, world->now);
}

static void judge(struct world *world, struct party *party, struct errand *errand)
{
    const struct call *call = &errand->call;
    size_t number = (size_t)(errand - party->errands);
    bool fits = errand->response_size <= capacity_of(world, party, number);
    bool lost = call->verdict == VERDICT_UNREACHABLE || call->verdict == VERDICT_TUNNEL_LOST ||
                call->verdict == VERDICT_PATH_MTU;
    bool may_be_cut_off =
        scenario_of(world, party)->is_public &&
        (world->scenario->crawls || site_of(world, party)->closed_from <= world->now);

    errand->done = true;
    world->renewals += party->client.outdated && !party->client.running_count;
    expect(world, fits || !errand->is_bundle, "a bundle fits the room that its recipe gives");
    world_observe(world, (struct observation){world->now, (uint32_t)(party - world->parties),
                                              HANDED_OVER, 2 * number + lost});
    expect(world, !lost || world->scenario->drop_odds || may_be_cut_off,
           "a clean network loses no call");
    if (errand->conduct == GUEST_PROMPT && !world->guest_wakes && !lost)
        expect(world, call->verdict == (fits ? VERDICT_OK : VERDICT_TOO_LARGE),
               "a prompt guest's response arrives if it fits");
    if (call->verdict != VERDICT_OK)
        return;
    expect(world,
           errand->conduct <= GUEST_SLOW && call->body_size == errand->response_size &&
               matches(call->body, call->body_size, key_of(world, &errand->id), 0),
           "a response is intact");
    world->intact_responses++;
    world->strangers += scenario_of(world, party)->is_public;
}

nanos party_act(struct world *world, struct party *party)
{
    const struct party_scenario *scenario = scenario_of(world, party);

    if (settings_of(world, party)->mode == MODE_CONSTANT)
        return use_session(world, party);
    for (struct call *call; (call = client_take_done(&party->client));) {
        judge(world, party, CONTAINER_OF(call, struct errand, call));
        /* A slow reader keeps its response until the end. */
        if (one_in(&world->secrets, 2))
            call_free(call);
    }
    for (size_t i = 0; i < scenario->call_count; i++) {
        if (scenario->calls[i].at > world->now)
            return scenario->calls[i].at;
        if (!party->errands[i].made)
            make_call(world, party, i);
    }
    return NEVER;
}
