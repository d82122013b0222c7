#include "tunnel/congestion.h"

/* Gains are in hundredths. */
enum {
    STARTUP_GAIN = 277,
    DRAIN_GAIN = 50,
    WINDOW_GAIN = 200,
    MEASURE_GAIN = 50,
    RISE_GAIN = 125,
    RIVAL_GAIN = 110,

    STARTUP_FLAT_ROUNDS = 3,
    /* A queue that outlasts a whole cycle of the cruise is not this tunnel's own. */
    RIVAL_ROUNDS = 10,
    /* A round trip that is still long when the gauge has forgotten the old rate is a new route's.
     */
    NEW_ROUTE_ROUNDS = GAUGE_ROUNDS + 2,
    /* A startup with no more than this in flight cannot have flooded the path. */
    SMALL_FLIGHT = 4 * WINDOW_INITIAL,
    WINDOW_MIN = 8,
    PACE_MIN = 10,
    BURST_CELLS = 10,
    TRAIN_CELLS = 4,
    /* Losing this many cells in one round trip, and a sixth of the flight, is not chance. */
    HEAVY_LOSS_CELLS = 8,
    HEAVY_LOSS_SHARE = 6,
};

static const unsigned cruise_gains[] = {125, 75, 100, 100, 100, 100, 100, 100};

/* Room in the window for acknowledgements that are held back, and for a peer that stalls. */
#define ALLOWANCE (8 * MILLISECOND)
#define BROWSER_ALLOWANCE (50 * MILLISECOND)
#define JITTER (2 * MILLISECOND)
#define BASE_RTT_LIFE (10 * SECOND)
#define LONG_IDLE (10 * SECOND)
#define MEASURE_TIME (200 * MILLISECOND)
#define BURST_TIME (2 * MILLISECOND)
#define QUEUED_BURST_TIME MILLISECOND
#define TRAIN_TIME (4 * MILLISECOND)

static uint32_t scale(uint64_t value, unsigned gain)
{
    return (uint32_t)MIN(value * gain / 100, UINT32_MAX);
}

static uint32_t cells_in(uint32_t rate, nanos time)
{
    uint64_t microseconds = (uint64_t)(earlier(time, 60 * SECOND) / MICROSECOND);

    return (uint32_t)MIN(rate * microseconds / 1000000, WINDOW_MAX);
}

static nanos allowance(const struct congestion *congestion)
{
    return congestion->is_browser ? BROWSER_ALLOWANCE : ALLOWANCE;
}

/* The flight that fills the path `gain` times over. */
static uint32_t flight_for(const struct congestion *congestion, unsigned gain)
{
    nanos time = congestion->base_rtt * gain / 100 + allowance(congestion);

    return MAX(cells_in(congestion->gauge.rate, time), WINDOW_MIN);
}

static uint32_t path_cells(const struct congestion *congestion)
{
    return cells_in(congestion->gauge.rate, congestion->base_rtt + JITTER);
}

static bool has_rival(const struct congestion *congestion)
{
    return congestion->queued_rounds >= RIVAL_ROUNDS;
}

static uint32_t opening_pace(nanos rtt)
{
    return scale((uint64_t)(WINDOW_INITIAL * SECOND / later(rtt, 1)), STARTUP_GAIN);
}

static nanos spacing(const struct congestion *congestion)
{
    return SECOND / MAX(congestion->pace, PACE_MIN);
}

void congestion_init(struct congestion *congestion, uint32_t peer_window, nanos rtt)
{
    *congestion = (struct congestion){.peer_window = peer_window};
    congestion_restart(congestion, rtt);
}

void congestion_restart(struct congestion *congestion, nanos rtt)
{
    *congestion = (struct congestion){
        .window = WINDOW_INITIAL,
        .in_flight = congestion->in_flight,
        .peer_window = congestion->peer_window,
        .is_browser = congestion->is_browser,
        .pace = opening_pace(rtt),
        .gauge = congestion->gauge,
        .base_rtt = rtt,
        .base_rtt_at = NEVER,
    };
    ceiling_init(&congestion->ceiling);
    gauge_forget(&congestion->gauge);
}

void congestion_resume(struct congestion *congestion, struct path_estimate estimate)
{
    nanos rtt = congestion->base_rtt;

    if (rtt + ALLOWANCE < estimate.rtt / 2 || rtt > 2 * estimate.rtt + ALLOWANCE)
        return;
    congestion->window = MAX(congestion->window, cells_in(estimate.rate, estimate.rtt));
    congestion->pace = MAX(congestion->pace, estimate.rate);
}

/* The path may have become faster meanwhile, and the cruise would take long to find that out. */
static void start_up_again(struct congestion *congestion)
{
    congestion->gait = GAIT_STARTUP;
    congestion->has_filled = false;
    congestion->step = congestion->startup_rate = congestion->queued_rounds = 0;
    ceiling_init(&congestion->ceiling);
}

struct departure congestion_sent(struct congestion *congestion, nanos now)
{
    nanos interval = spacing(congestion);
    nanos burst =
        congestion->queued ? QUEUED_BURST_TIME : later((BURST_CELLS - 1) * interval, BURST_TIME);

    if (!congestion->in_flight && now - congestion->gauge.delivered_at > LONG_IDLE)
        start_up_again(congestion);
    congestion->paced_until = later(congestion->paced_until, now - burst) + interval;
    return gauge_depart(&congestion->gauge, congestion->in_flight++, now);
}

nanos congestion_train_lead(const struct congestion *congestion)
{
    /* A full queue takes single cells, and drops most of a train. */
    return congestion->queued ? 0 : earlier((TRAIN_CELLS - 1) * spacing(congestion), TRAIN_TIME);
}

static void enter(struct congestion *congestion, enum gait gait, unsigned step, nanos now)
{
    congestion->has_filled |= gait == GAIT_DRAIN;
    congestion->gait = gait;
    congestion->step = step;
    congestion->step_began = now;
}

static void note_rtt(struct congestion *congestion, const struct departure *newest, nanos now)
{
    nanos sample = later(now - newest->time, 1);
    bool is_first = congestion->base_rtt_at == NEVER;
    bool is_stale = !is_first && now - congestion->base_rtt_at > BASE_RTT_LIFE;

    if (is_first || is_stale || sample <= congestion->base_rtt) {
        congestion->base_rtt = sample;
        congestion->base_rtt_at = now;
    }
    if (is_stale && !newest->slack)
        enter(congestion, GAIT_MEASURE, 0, now);
    congestion->queued = sample > congestion->base_rtt + congestion->base_rtt / 8 + JITTER;
    if (!congestion->queued)
        congestion->queued_rounds = 0;
    if (sample <= 2 * (congestion->base_rtt + allowance(congestion)))
        congestion->distant_rounds = 0;
}

static void review_startup(struct congestion *congestion, nanos now)
{
    if (congestion->gauge.rate >= scale(congestion->startup_rate, RISE_GAIN)) {
        congestion->startup_rate = congestion->gauge.rate;
        congestion->step = 0;
    } else if (++congestion->step == STARTUP_FLAT_ROUNDS) {
        enter(congestion, GAIT_DRAIN, 0, now);
    }
}

static bool step_is_over(const struct congestion *congestion, uint32_t flight, nanos now)
{
    unsigned gain = cruise_gains[congestion->step];
    nanos trips = (now - congestion->step_began) / congestion->base_rtt;

    if (gain > 100)
        return trips >= (flight >= flight_for(congestion, gain) ? 1 : 2);
    return trips >= 1 || (gain < 100 && congestion->in_flight <= path_cells(congestion));
}

static void change_gait(struct congestion *congestion, uint32_t flight, nanos now)
{
    const unsigned first_steady_step = 2;

    switch (congestion->gait) {
    case GAIT_STARTUP:
        break;
    case GAIT_DRAIN:
        if (congestion->in_flight <= flight_for(congestion, 100))
            enter(congestion, GAIT_CRUISE, first_steady_step, now);
        break;
    case GAIT_CRUISE:
        if (step_is_over(congestion, flight, now))
            enter(congestion, GAIT_CRUISE, (congestion->step + 1) % COUNT_OF(cruise_gains), now);
        break;
    case GAIT_MEASURE:
        if (now - congestion->step_began < MEASURE_TIME + congestion->base_rtt)
            break;
        congestion->window = flight_for(congestion, WINDOW_GAIN);
        enter(congestion, congestion->has_filled ? GAIT_CRUISE : GAIT_STARTUP, 0, now);
    }
}

static void set_limits(struct congestion *congestion, uint32_t count)
{
    uint32_t rate = congestion->gauge.rate, grown = congestion->window + count;

    switch (congestion->gait) {
    case GAIT_STARTUP:
        congestion->pace = MAX(MAX(congestion->pace, scale(rate, STARTUP_GAIN)),
                               opening_pace(congestion->base_rtt));
        /* Until a whole flight is acknowledged, the gauge reads low. */
        if (congestion->window < flight_for(congestion, WINDOW_GAIN) ||
            congestion->gauge.delivered <= WINDOW_INITIAL)
            congestion->window = grown;
        break;
    case GAIT_DRAIN:
        congestion->pace = scale(rate, DRAIN_GAIN);
        break;
    case GAIT_CRUISE:
        congestion->pace = scale(
            rate, MAX(cruise_gains[congestion->step], has_rival(congestion) ? RIVAL_GAIN : 0));
        congestion->window = MIN(grown, flight_for(congestion, WINDOW_GAIN));
        break;
    case GAIT_MEASURE:
        gauge_note_slack(&congestion->gauge, congestion->in_flight);
        congestion->window = MIN(congestion->window, flight_for(congestion, MEASURE_GAIN));
    }
    congestion->window = MIN(congestion->window, congestion->ceiling.cells);
}

void congestion_acked(struct congestion *congestion, const struct departure *newest, uint32_t count,
                      nanos now)
{
    uint32_t flight = congestion->in_flight;

    congestion->in_flight -= count;
    note_rtt(congestion, newest, now);
    if (gauge_deliver(&congestion->gauge, newest, count, congestion->base_rtt, now)) {
        congestion->round_lost = 0;
        congestion->queued_rounds += congestion->queued;
        congestion->distant_rounds++;
        ceiling_end_round(&congestion->ceiling, congestion->queued);
        if (congestion->gait == GAIT_STARTUP && !newest->slack)
            review_startup(congestion, now);
    }
    if (congestion->distant_rounds > NEW_ROUTE_ROUNDS) {
        congestion_restart(congestion, later(now - newest->time, 1));
        return;
    }
    change_gait(congestion, flight, now);
    set_limits(congestion, count);
}

void congestion_lost(struct congestion *congestion, nanos sent, nanos now)
{
    uint32_t flight = congestion->in_flight-- + congestion->round_lost++;
    bool is_heavy =
        congestion->round_lost >= MAX(HEAVY_LOSS_CELLS, flight / HEAVY_LOSS_SHARE) &&
        (congestion->gait != GAIT_STARTUP || congestion->queued || flight > SMALL_FLIGHT);
    /* A newcomer meets its rivals' queue, and would stay small if it yielded to that at once. */
    bool is_overflow = congestion->queued && congestion->gait != GAIT_STARTUP;

    if (sent <= congestion->ceiling.yielded_at ||
        !(is_overflow ? ceiling_should_yield(&congestion->ceiling) : is_heavy))
        return;
    /* With no rival, a flight that just fills the path can have harmed nobody. */
    ceiling_yield(&congestion->ceiling, flight,
                  has_rival(congestion) ? WINDOW_MIN : MAX(path_cells(congestion), WINDOW_MIN),
                  now);
    congestion->window = MIN(congestion->window, congestion->ceiling.cells);
    if (congestion->gait == GAIT_STARTUP)
        enter(congestion, GAIT_DRAIN, 0, now);
}
