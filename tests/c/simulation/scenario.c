#include "world.h"

static nanos some_time(uint64_t *state, nanos most)
{
    return between(state, 0, (uint64_t)(most / MICROSECOND)) * MICROSECOND;
}

static void draw_schedule(struct schedule *schedule, struct run *runs, uint64_t *state)
{
    nanos offset = some_time(state, 30 * MILLISECOND);

    *schedule = (struct schedule){.runs = runs, .run_count = between(state, 1, RUNS_MAX)};
    for (uint32_t i = 0; i < schedule->run_count; i++) {
        uint32_t slowest = one_in(state, 12) ? 300000000 : 1000000;

        runs[i] = (struct run){
            .offset = offset,
            .count = between(state, 1, one_in(state, 20) ? 120 : 12),
            .spacing_ns = one_in(state, 3) ? 0 : between(state, 1, slowest),
        };
        schedule->cells += runs[i].count;
        offset += on_grid((nanos)runs[i].count * runs[i].spacing_ns, MICROSECOND);
        offset += some_time(state, 10 * MILLISECOND);
    }
}

static struct settings draw_settings(uint64_t *state)
{
    struct settings settings = default_settings;

    settings.mode = one_in(state, 8) ? MODE_CONSTANT : MODE_EXCHANGE;
    settings.cell_size = one_in(state, 4) ? between(state, CELL_SIZE_MIN, 1500) : CELL_SIZE_MIN;
    settings.request_bytes = between(state, 256, 900);
    settings.share = between(state, 1, 2000);
    /* With no memory to spare, one exchange runs at a time and the rest wait. */
    settings.memory_mb = settings.mode == MODE_EXCHANGE && one_in(state, 4) ? 0 : 512;
    /* With a little, large cells put the schedules in different sizes of admission. */
    if (settings.memory_mb && settings.mode == MODE_EXCHANGE && one_in(state, 12)) {
        settings.memory_mb = 1;
        settings.cell_size = between(state, 1500, CELL_SIZE_MAX);
    }
    settings.sid_deadline_us = one_in(state, 6) ? between(state, 3000, 40000) : 0;
    settings.rate = between(state, 10, 60);
    settings.duration_s = 1;
    /* Enough cells to fill a stream's buffer. */
    if (settings.mode == MODE_CONSTANT && one_in(state, 4))
        settings.cell_size = between(state, 4000, CELL_SIZE_MAX);
    return settings;
}

static struct edition draw_edition(bool has_pages, bool limited, uint64_t *state)
{
    return (struct edition){
        .concurrency = limited ? between(state, 1, 3) : 0,
        .view_bytes = has_pages ? between(state, 256, 600) : 0,
        .form_bytes = one_in(state, 2) ? between(state, 0, 2000) : 0,
        .query_keys = one_in(state, 2) ? "do,id" : "",
    };
}

static void draw_site(struct site_scenario *site, const struct settings *settings, uint64_t *state)
{
    bool exchanges = settings->mode == MODE_EXCHANGE, limited = exchanges && one_in(state, 2);

    site->has_pages = exchanges && one_in(state, 2);
    site->has_form = site->has_pages && one_in(state, 2);
    site->editions[0] = draw_edition(site->has_pages, limited, state);
    site->editions[1] =
        one_in(state, 2) ? site->editions[0] : draw_edition(site->has_pages, limited, state);
    site->closed_from = site->closed_until = NEVER;
    site->deploy_at = exchanges && one_in(state, 3) ? some_time(state, 150 * MILLISECOND) : NEVER;
}

/* A reader that holds no shell asks for it beside its first page, on the same tick. */
static void draw_visit(struct party_scenario *party, const struct site_scenario *site,
                       uint64_t *state)
{
    for (size_t i = 0; i < party->call_count; i++) {
        party->calls[i].has_body = one_in(state, 4);
        if (party->calls[i].has_body && site->has_form)
            party->calls[i].name = FORM_SID;
    }
    if (site->has_pages && party->call_count > 1 && !one_in(state, 4))
        party->calls[1] = (struct call_scenario){party->calls[0].at, SHELL_SID, .is_shell = true};
}

static void draw_party(struct party_scenario *party, const struct scenario *scenario,
                       uint64_t *state)
{
    nanos at = 0;

    party->service = between(state, 0, scenario->service_count - 1);
    party->call_count = between(state, 1, one_in(state, 3) ? CALLS_MAX : 2);
    for (size_t i = 0; i < party->call_count; i++) {
        at += some_time(state, one_in(state, 60) ? 150 * SECOND : 40 * MILLISECOND);
        party->calls[i].at = at;
        party->calls[i].name = (uint8_t)between(state, 0, SCHEDULES + 1);
    }
    draw_visit(party, &scenario->sites[party->service], state);
    party->suite = one_in(state, 4) ? SUITE_CHACHA_POLY : SUITE_AES_GCM;
    party->shares_key = one_in(state, 3);
    party->rebind_at = one_in(state, 10) ? some_time(state, 200 * MILLISECOND) : NEVER;
}

static void draw_network(struct scenario *scenario, uint64_t *state)
{
    bool hostile = !one_in(state, 4);

    scenario->latency = 1 + some_time(state, one_in(state, 2) ? MILLISECOND : 40 * MILLISECOND);
    scenario->jitter = hostile && one_in(state, 2) ? some_time(state, 3 * MILLISECOND) : 0;
    scenario->drop_odds = hostile ? between(state, 4, 40) : 0;
    scenario->copy_odds = hostile ? between(state, 3, 60) : 0;
    scenario->hold_odds = hostile ? between(state, 5, 60) : 0;
    scenario->attack_odds = hostile && one_in(state, 4) ? between(state, 2, 20) : 0;
    if (hostile && one_in(state, 3)) {
        scenario->byte_time = between(state, 100, 4000);
        scenario->queue = some_time(state, 60 * MILLISECOND);
    }
    scenario->narrow_until = hostile && one_in(state, 40) ? some_time(state, 15 * SECOND) : 0;
    if (hostile && one_in(state, 12)) {
        scenario->outage_from = some_time(state, 300 * MILLISECOND);
        scenario->outage_until =
            scenario->outage_from + some_time(state, one_in(state, 4) ? 100 * SECOND : 2 * SECOND);
    }
}

/* An entry has the cells of the largest schedule, whichever page it is for. */
static void draw_entry(struct party_scenario *party, const struct scenario *scenario,
                       uint64_t *state)
{
    size_t largest = 0;

    for (size_t i = 1; i < SCHEDULES; i++)
        if (scenario->schedules[i].cells > scenario->schedules[largest].cells)
            largest = i;
    if (scenario->sites[party->service].has_pages && one_in(state, 2))
        party->calls[0] =
            (struct call_scenario){party->calls[0].at, (uint8_t)(largest + 1), .is_entry = true};
}

/* One long schedule leaves a cell at a time, at about the least rate that is allowed. */
static void draw_crawl(struct scenario *scenario, uint64_t *state)
{
    scenario->crawls = true;
    scenario->window = 1;
    scenario->latency = 100 * MILLISECOND + some_time(state, 100 * MILLISECOND);
    scenario->settings[0].cell_size = between(state, 1000, 2000);
    scenario->runs[0][0].count = scenario->schedules[0].cells = between(state, 150, 200);
    scenario->runs[0][0].spacing_ns = 0;
    scenario->schedules[0].run_count = 1;
}

static void draw_strangers(struct scenario *scenario, uint64_t *state)
{
    if (scenario->party_count == 1 && scenario->settings[0].mode == MODE_EXCHANGE &&
        one_in(state, 12))
        draw_crawl(scenario, state);
    else if (scenario->settings[0].mode == MODE_EXCHANGE && one_in(state, 3)) {
        /* The caps on a tag's and a tunnel's bytes are then those of a few schedules. */
        scenario->settings[0].memory_mb = 1;
        scenario->settings[0].cell_size = between(state, 1000, 3000);
    }
    if (one_in(state, 8)) {
        struct site_scenario *site = &scenario->sites[0];

        site->closed_from = some_time(state, 300 * MILLISECOND);
        site->closed_until = site->closed_from + some_time(state, 15 * SECOND);
    }
    for (struct party_scenario *party = scenario->parties;
         party < scenario->parties + scenario->party_count; party++) {
        party->is_public = party == scenario->parties || !one_in(state, 3);
        party->tags[0] = between(state, 1, 2);
        party->tags[1] = between(state, 1, 2);
        party->redials = one_in(state, 2);
        if (one_in(state, 5))
            party->rebind_at = some_time(state, 200 * MILLISECOND);
        draw_entry(party, scenario, state);
    }
}

void scenario_draw(struct scenario *scenario, uint64_t seed)
{
    uint64_t state = seed, stranger_state = ~seed ^ 1;
    bool has_strangers = one_in(&stranger_state, 6);

    *scenario = (struct scenario){.seed = seed};
    scenario->epoch = between(&state, 50, 1000) * MICROSECOND;
    scenario->input_delay = scenario->epoch + some_time(&state, MILLISECOND);
    scenario->batch = one_in(&state, 2) ? between(&state, 3, 12) : 128;
    scenario->window = one_in(&state, 4) ? between(&state, 1, 26) : WINDOW_MAX;
    scenario->party_count = one_in(&state, 8) ? between(&state, 2, PARTIES_MAX) : 1;
    scenario->service_count = between(&state, 1, MIN(scenario->party_count, SERVICES_MAX));
    if (has_strangers && one_in(&stranger_state, 2))
        scenario->party_count = PARTIES_MAX;
    for (size_t i = 0; i < scenario->service_count; i++) {
        scenario->settings[i] = draw_settings(&state);
        draw_site(&scenario->sites[i], &scenario->settings[i], &state);
    }
    for (size_t i = 0; i < SCHEDULES; i++)
        draw_schedule(&scenario->schedules[i], scenario->runs[i], &state);
    for (size_t i = 0; i < scenario->party_count; i++)
        draw_party(&scenario->parties[i], scenario, &state);
    draw_network(scenario, &state);
    if (has_strangers)
        draw_strangers(scenario, &stranger_state);
}
