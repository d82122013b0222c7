#include "isolation/gate/ingress.h"

#include "io/clock.h"
#include "io/descriptor.h"
#include "isolation/gate/channel.h"
#include "isolation/gate/machine.h"
#include "isolation/gate/quorum.h"
#include "isolation/gate/status.h"

#include <poll.h>
#include <stdio.h>

enum {
    STRANGERS_MAX = 8, /* connections that have not shown the key yet */
    DISPUTED_MAX = 16, /* steps that are kept while leaders differ, and a trailer must decide */
    CHANNELS = MEMBERS_MAX + STRANGERS_MAX,
};

/* How long the set waits for its last replicas, once a majority has booted. */
#define BOOT_PATIENCE (30 * SECOND)
#define SILENCE_MAX (10 * SECOND)
#define UNSENT_MAX (64 * MIB)
/* The ring is polled at this interval, because HyPace's bell is a futex and cannot be waited for
 * together with sockets. */
#define RING_POLL (500 * MICROSECOND)

struct ingress {
    struct outside *outside;
    const uint8_t *key;
    int callers;
    struct channel channels[CHANNELS]; /* members by their numbers, then strangers */
    unsigned strangers_seen;
    nanos heard[MEMBERS_MAX];
    struct quorum quorum;
    struct genesis genesis;
    nanos began, booted; /* when the first replica joined, and when a majority had booted */
    uint64_t horizon;    /* as the replicas know it; 0 until the set has started */
    uint64_t given;
    struct result last;
    nanos metered, replica_time;
};

static bool is_live(const struct ingress *ingress, unsigned member)
{
    return ingress->quorum.members[member].fate == FATE_LIVE;
}

static void tell_all(struct ingress *ingress, enum message_kind kind, uint64_t number)
{
    for (unsigned i = 0; i < ingress->quorum.size; i++)
        if (is_live(ingress, i))
            channel_send_number(&ingress->channels[i], kind, number);
}

static void accept_caller(struct ingress *ingress)
{
    int fd;

    if (receive_with_descriptor(ingress->callers, &(uint8_t){0}, 1, &fd) <= 0)
        die("the host agent has gone");
    struct channel *channel =
        &ingress->channels[MEMBERS_MAX + ingress->strangers_seen++ % STRANGERS_MAX];

    channel_close(channel);
    channel_open(channel, fd, ingress->key, false);
}

/* Each member joins only once, because a replacement would need the state of the others' guests. */
static void hear_stranger(struct ingress *ingress, struct channel *channel, nanos now)
{
    struct message message;
    uint64_t member;

    if (!channel_next(channel, &message))
        return;
    if (message.kind != MESSAGE_HELLO || !message_number(&message, &member) ||
        member >= ingress->quorum.size || !is_live(ingress, (unsigned)member) ||
        ingress->channels[member].fd >= 0) {
        channel->broken = true;
        return;
    }
    if (!ingress->began) {
        ingress->began = now;
        ingress->genesis = outside_genesis(ingress->outside);
    }
    channel_send(channel, MESSAGE_GENESIS,
                 (struct span){(const uint8_t *)&ingress->genesis, sizeof ingress->genesis});
    ingress->channels[member] = *channel;
    *channel = (struct channel){.fd = -1};
}

static void hear_member(struct ingress *ingress, unsigned member, nanos now)
{
    uint64_t step;

    for (struct message message; channel_next(&ingress->channels[member], &message);) {
        ingress->heard[member] = now;
        if (message.kind == MESSAGE_RESULT)
            quorum_take_result(&ingress->quorum, member, message.body);
        else if (message.kind == MESSAGE_PROPOSAL && message_number(&message, &step))
            quorum_propose(&ingress->quorum, member, step);
        else
            quorum_lose(&ingress->quorum, member, FATE_DIVERGED);
    }
}

static void hear(struct ingress *ingress)
{
    struct pollfd watched[CHANNELS + 1] = {[CHANNELS] = {ingress->callers, POLLIN}};
    struct timespec timeout = to_timespec(ingress->horizon ? RING_POLL : SECOND);

    for (unsigned i = 0; i < CHANNELS; i++)
        watched[i] =
            (struct pollfd){ingress->channels[i].fd, channel_events(&ingress->channels[i])};
    ppoll(watched, COUNT_OF(watched), &timeout, NULL);
    for (unsigned i = 0; i < CHANNELS; i++) {
        if (!watched[i].revents)
            continue;
        channel_read(&ingress->channels[i]);
        if (i < MEMBERS_MAX)
            hear_member(ingress, i, clock_now());
        else
            hear_stranger(ingress, &ingress->channels[i], clock_now());
    }
    if (watched[CHANNELS].revents)
        accept_caller(ingress);
}

static void release(struct ingress *ingress, nanos now)
{
    for (struct buffer body; quorum_release(&ingress->quorum, &body); buffer_free(&body)) {
        memcpy(&ingress->last, buffer_data(&body), sizeof ingress->last);
        buffer_consume(&body, sizeof ingress->last);
        outside_release(ingress->outside, span_of(&body));
        if (!ingress->booted)
            ingress->booted = now;
    }
}

static bool start_when_booted(struct ingress *ingress, nanos now)
{
    struct quorum *quorum = &ingress->quorum;

    for (unsigned i = 0; i < quorum->size; i++) {
        if (quorum->members[i].position || !is_live(ingress, i))
            continue;
        if (!ingress->booted || now < ingress->booted + BOOT_PATIENCE)
            return false;
        quorum_lose(quorum, i, ingress->channels[i].fd < 0 ? FATE_DIED : FATE_LAGGED);
    }
    nanos behind = boot_jump(ingress->booted - ingress->began, ingress->last.time);

    tell_all(ingress, MESSAGE_START, ingress->outside->repeatable ? 0 : (uint64_t)behind);
    ingress->metered = now;
    return true;
}

/* After a loss in the boot, waiting for replicas that have not joined could last for ever. */
static bool is_viable(const struct ingress *ingress)
{
    const struct quorum *quorum = &ingress->quorum;
    unsigned joined = 0;

    for (unsigned i = 0; i < quorum->size; i++)
        joined += ingress->channels[i].fd >= 0 && is_live(ingress, i);
    return quorum_living(quorum) == quorum->size || joined > quorum->size / 2;
}

static void copy_input(struct ingress *ingress, nanos now)
{
    struct buffer parcel = {0};

    if (ingress->quorum.ballots.count == BALLOTS_MAX)
        return;
    outside_collect(ingress->outside, &parcel, ingress->given - ingress->last.taken, now);
    if (!parcel.size)
        return;
    for (unsigned i = 0; i < ingress->quorum.size; i++)
        if (is_live(ingress, i))
            channel_send(&ingress->channels[i], MESSAGE_INPUT, span_of(&parcel));
    quorum_open_ballot(&ingress->quorum, now);
    ingress->given += parcel.size;
    buffer_free(&parcel);
}

static void steer(struct ingress *ingress, nanos now)
{
    struct quorum *quorum = &ingress->quorum;

    for (uint64_t step; quorum_decide(quorum, now, &step);)
        tell_all(ingress, MESSAGE_DELIVERY, step);
    copy_input(ingress, now);
    for (unsigned i = 0; i < quorum->size; i++)
        if (quorum->members[i].position >= ingress->horizon) /* it has nothing to say */
            ingress->heard[i] = now;
    if (outside_flush(ingress->outside) && quorum_horizon(quorum) > ingress->horizon &&
        ingress->horizon < quorum->agreed + DISPUTED_MAX)
        tell_all(ingress, MESSAGE_HORIZON, ingress->horizon = quorum_horizon(quorum));
    ingress->replica_time += (now - ingress->metered) * quorum_living(quorum);
    ingress->metered = now;
}

static void tend_channels(struct ingress *ingress, nanos now)
{
    for (unsigned i = 0; i < CHANNELS; i++) {
        struct channel *channel = &ingress->channels[i];
        bool is_member = i < MEMBERS_MAX;

        if (channel->fd < 0)
            continue;
        channel_flush(channel);
        if (is_member &&
            (channel->broken || (ingress->horizon && now > ingress->heard[i] + SILENCE_MAX)))
            quorum_lose(&ingress->quorum, i, FATE_DIED);
        if (is_member && channel->out.size > UNSENT_MAX)
            quorum_lose(&ingress->quorum, i, FATE_LAGGED);
        if (is_member ? !is_live(ingress, i) : channel->broken)
            channel_close(channel);
    }
}

static void report(const struct ingress *ingress, bool serving)
{
    static const char *const causes[] = {
        [FATE_DIED] = "died", [FATE_DIVERGED] = "diverged", [FATE_LAGGED] = "lagged"};
    const struct quorum *quorum = &ingress->quorum;
    char lost[256] = "";
    unsigned diverged = 0;

    for (unsigned i = 0, size = 0; i < quorum->size; i++) {
        diverged += quorum->members[i].fate == FATE_DIVERGED;
        if (!is_live(ingress, i))
            size += (unsigned)snprintf(lost + size, sizeof lost - size,
                                       "%s{\"member\":%u,\"cause\":\"%s\"}", size ? "," : "", i,
                                       causes[quorum->members[i].fate]);
    }
    status_print("{\"serving\":%s,\"guest_ns\":%jd,\"steps\":%ju,\"lost\":[%s],\"counters\":{"
                 "\"replica_ms\":%jd,\"diverged_replicas\":%u,\"lost_replicas\":%u}}\n",
                 json_bool(serving), (intmax_t)ingress->last.time, (uintmax_t)quorum->agreed, lost,
                 (intmax_t)(ingress->replica_time / MILLISECOND), diverged,
                 quorum->size - quorum_living(quorum) - diverged);
}

void ingress_run(struct outside *outside, unsigned size, int callers, const uint8_t key[KEY_SIZE])
{
    struct ingress ingress = {outside, key, callers};

    quorum_init(&ingress.quorum, size);
    for (unsigned i = 0; i < CHANNELS; i++)
        ingress.channels[i].fd = -1;
    while (is_viable(&ingress)) {
        hear(&ingress);
        nanos now = clock_now();

        release(&ingress, now);
        if (ingress.horizon || start_when_booted(&ingress, now))
            steer(&ingress, now);
        tend_channels(&ingress, now);
        if (status_due(ingress.horizon && outside->opened, now))
            report(&ingress, ingress.horizon && outside->opened);
    }
    report(&ingress, false);
    die("no majority of the replicas is left");
}
