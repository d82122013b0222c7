#include "tunnel/gauge.h"

struct departure gauge_depart(struct gauge *gauge, uint32_t in_flight, nanos now)
{
    if (!in_flight)
        gauge->delivered_at = gauge->flight_began = now;
    return (struct departure){
        .time = now,
        .delivered = gauge->delivered,
        .delivered_at = gauge->delivered_at,
        .flight_began = gauge->flight_began,
        .slack = gauge->delivered <= gauge->slack_until,
    };
}

void gauge_note_slack(struct gauge *gauge, uint32_t in_flight)
{
    gauge->slack_until = gauge->delivered + in_flight;
}

static void drop_oldest_round(struct gauge *gauge)
{
    gauge->slot = (gauge->slot + 1) % GAUGE_ROUNDS;
    gauge->rates[gauge->slot] = gauge->rate = 0;
    for (size_t i = 0; i < GAUGE_ROUNDS; i++)
        gauge->rate = MAX(gauge->rate, gauge->rates[i]);
}

bool gauge_deliver(struct gauge *gauge, const struct departure *newest, uint32_t count,
                   nanos least_rtt, nanos now)
{
    bool ends_round = newest->delivered >= gauge->round_end;
    /* Acknowledgements can arrive bunched, so the rate is never taken as above that of sending. */
    nanos interval = later(newest->time - newest->flight_began, now - newest->delivered_at);

    gauge->delivered += count;
    gauge->delivered_at = now;
    gauge->flight_began = newest->time;
    if (ends_round)
        gauge->round_end = gauge->delivered;
    /* A round with slack says nothing against the rate that is known, so it does not age it. */
    if (ends_round && !newest->slack)
        drop_oldest_round(gauge);
    uint64_t rate = (gauge->delivered - newest->delivered) * (uint64_t)SECOND /
                    (uint64_t)later(interval, later(least_rtt, 1));

    gauge->rates[gauge->slot] = (uint32_t)MIN(MAX(gauge->rates[gauge->slot], rate), UINT32_MAX);
    gauge->rate = MAX(gauge->rate, gauge->rates[gauge->slot]);
    return ends_round;
}

void gauge_forget(struct gauge *gauge)
{
    memset(gauge->rates, 0, sizeof gauge->rates);
    gauge->rate = 0;
}
