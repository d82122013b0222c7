/* The session clock, between a simulated player and a simulated host, on simulated time. */
#include "check.h"
#include "gpace/video.h"

enum {
    CLUSTER_LENGTH = 40,
    RENDITIONS = 3,
    EXCHANGES_MAX = 512,
    /* A segment's sid is its rendition's, from 1, times this, plus its number. */
    SIDS_PER_RENDITION = 100,
    SID_MANIFEST = 1,
    SID_DEFAULT = 2,
    TEXT_MAX = 256,
};

#define PERIOD (2 * SECOND)
#define LATENCY (150 * MILLISECOND)
#define START (1000 * SECOND + 7 * MILLISECOND)

enum naming {
    NUMBERED,
    NUMBER_FIRST,
    TIMED,
    RANGED,
    SIGNED,
};

struct script {
    enum naming naming;
    int length, tracks;
    int tried;    /* further renditions, of which the player takes only the first segment */
    nanos buffer; /* how long before its play time the player asks for a segment */
    nanos think;
    int pause_at, quit_at;
    bool asks_past_end, shuffles_tracks, clock_off;
};

struct wire {
    size_t count;
    struct {
        nanos at;
        uint64_t sid;
    } exchanges[EXCHANGES_MAX];
};

struct session {
    struct script script;
    struct video_clock clock;
    struct fetch_list flying;
    struct wire wire;
    nanos now, playing_since;
    int stalls;
};

static void parse(struct request *request, const char *target, const char *fields)
{
    char text[2 * TEXT_MAX];
    int size = snprintf(text, sizeof text, "GET %s HTTP/1.1\r\n%s\r\n", target, fields);
    struct http parsed;

    http_init(&parsed, HTTP_REQUEST);
    http_feed(&parsed, (const uint8_t *)text, (size_t)size);
    CHECK(parsed.done);
    request_init(request, &parsed, (const uint8_t *)text);
}

static void name_segment(struct request *request, enum naming naming, int rendition, int number)
{
    char target[TEXT_MAX], fields[TEXT_MAX] = "Range: bytes=0-\r\n";

    if (naming == NUMBER_FIRST)
        snprintf(target, sizeof target, "/7/seg-%d-v%d.ts", number, rendition);
    else if (naming == RANGED)
        snprintf(target, sizeof target, "/7/v%d.mp4", rendition);
    else if (naming == SIGNED)
        snprintf(target, sizeof target, "/7/v%d-%d.m4s?sign=%d", rendition, number, 31 * number);
    else
        snprintf(target, sizeof target, "/7/v%d-%d.m4s", rendition,
                 naming == TIMED ? 2000 * number : number);
    if (naming == RANGED)
        snprintf(fields, sizeof fields, "Range: bytes=%d000-%d999\r\n", number, number);
    parse(request, target, fields);
}

/* The host. */

static uint64_t look_up(const struct script *script, const struct request *request)
{
    uint64_t sid = request->is_manifest ? SID_MANIFEST : 0;

    for (int rendition = 1; !sid && rendition <= RENDITIONS; rendition++)
        for (int number = 1; !sid && number <= script->length; number++) {
            struct request listed;

            name_segment(&listed, script->naming, rendition, number);
            if (memcmp(listed.hashes, request->hashes, REQUEST_PREFIX_SIZE) == 0)
                sid = (uint64_t)rendition * SIDS_PER_RENDITION + (uint64_t)number;
            request_free(&listed);
        }
    return sid;
}

static void serve(struct session *session, struct fetch *fetch)
{
    uint64_t own = fetch->request.size ? look_up(&session->script, &fetch->request) : 0;
    uint64_t sid = fetch->sid ? fetch->sid : own ? own : SID_DEFAULT;
    bool is_segment = sid > SIDS_PER_RENDITION;
    struct wire *wire = &session->wire;

    CHECK(wire->count < EXCHANGES_MAX);
    wire->exchanges[wire->count].at = session->now;
    wire->exchanges[wire->count++].sid = sid;
    fetch->call = (struct call){
        .anchor = session->now,
        .next_sid = is_segment && sid % SIDS_PER_RENDITION < CLUSTER_LENGTH ? sid + 1 : 0,
        .period_us = is_segment ? PERIOD / MICROSECOND : 0,
        .body_size = fetch->request.size && (!own || own == sid),
    };
    fetch->refused = fetch->call.body_size && !own;
    TAILQ_INSERT_TAIL(&session->flying, fetch, link);
}

/* Does the next thing that is due by `until`, if there is one. */
static bool step(struct session *session, nanos until)
{
    struct fetch *first = TAILQ_FIRST(&session->flying);
    nanos arrival = first ? first->call.anchor + LATENCY : NEVER;
    nanos due = earlier(arrival, video_deadline(&session->clock));

    if (due == NEVER || due > until)
        return false;
    session->now = later(session->now, due);
    if (due == arrival)
        video_arrived(&session->clock, fetches_take_first(&session->flying), session->now);
    for (struct fetch *fetch; (fetch = video_take_due(&session->clock, session->now));)
        serve(session, fetch);
    return true;
}

/* The player, which has one request out at a time. */

static void sleep_until(struct session *session, nanos time)
{
    while (step(session, time))
        continue;
    session->now = later(session->now, time);
}

/* False if the server has no such object. */
static bool get(struct session *session, const struct request *request)
{
    struct request asked;
    struct fetch *answer;

    request_copy(&asked, request);
    video_ask(&session->clock, request, session, session->now);
    while (!(answer = video_take_answer(&session->clock)))
        CHECK(step(session, NEVER));
    CHECK(answer->reader == session && answer->call.body_size);
    CHECK(request_equal(&answer->request, &asked));
    bool found = !answer->refused;

    request_free(&asked);
    fetch_free(answer);
    sleep_until(session, session->now + session->script.think);
    return found;
}

static bool get_segment(struct session *session, int rendition, int number)
{
    struct request request;

    name_segment(&request, session->script.naming, rendition, number);
    return get(session, &request);
}

static void play_segment(struct session *session, int number)
{
    const struct script *script = &session->script;
    bool backwards = script->shuffles_tracks && number % 3 == 0;

    if (number == script->pause_at)
        session->playing_since += 30 * PERIOD;
    nanos needed = session->playing_since + (number - 1) * PERIOD;

    sleep_until(session, needed - script->buffer);
    for (int track = 1; track <= script->tracks; track++)
        CHECK(get_segment(session, backwards ? script->tracks + 1 - track : track, number) ==
              (number <= script->length));
    session->stalls += number <= script->length && session->now > needed + 2 * script->think;
}

static struct session *play(struct script script)
{
    struct session *session = NEW(struct session);
    int last = script.quit_at ? script.quit_at : script.length + script.asks_past_end;
    struct request manifest;

    *session = (struct session){.script = script, .now = START};
    TAILQ_INIT(&session->flying);
    video_init(&session->clock, script.clock_off);
    parse(&manifest, "/7/title.MPD?token=1", "");
    CHECK(get(session, &manifest));
    for (int rendition = 1; rendition <= script.tracks + script.tried; rendition++)
        CHECK(get_segment(session, rendition, 1));
    session->playing_since = session->now;
    for (int number = 2; number <= last; number++)
        play_segment(session, number);
    while (step(session, NEVER))
        continue;
    CHECK(session->clock.track_count == 0);
    video_free(&session->clock);
    return session;
}

/* The checks. */

static struct wire wire_of(struct script script, bool may_stall)
{
    struct session *session = play(script);
    struct wire wire = session->wire;

    CHECK(may_stall || !session->stalls);
    free(session);
    return wire;
}

static bool alike(struct script a, struct script b)
{
    struct wire of_a = wire_of(a, false), of_b = wire_of(b, false);

    return memcmp(&of_a, &of_b, sizeof of_a) == 0;
}

static int slots_of(struct script script, uint64_t rendition)
{
    struct wire wire = wire_of(script, true);
    int count = 0;

    for (size_t i = 0; i < wire.count; i++)
        count += wire.exchanges[i].sid / SIDS_PER_RENDITION == rendition;
    return count;
}

static void test_a_burst_and_then_one_slot_a_period(void)
{
    struct wire wire = wire_of((struct script){.length = 5, .tracks = 1}, false);
    nanos opening_step = on_grid(LATENCY + VIDEO_STEP, VIDEO_STEP);

    CHECK(wire.count == 1 + CLUSTER_LENGTH + 1);
    CHECK(wire.exchanges[0].at == on_grid(START, VIDEO_STEP));
    for (size_t i = 1; i < wire.count; i++) {
        CHECK(wire.exchanges[i].sid == SIDS_PER_RENDITION + MIN(i, CLUSTER_LENGTH));
        CHECK(wire.exchanges[i].at - wire.exchanges[i - 1].at ==
              (i <= 1 + VIDEO_BURST ? opening_step : PERIOD));
    }
}

static void test_neither_title_nor_player_shows(void)
{
    uint64_t seed = 1;

    for (int round = 0; round < 60; round++) {
        struct script longest = {.length = CLUSTER_LENGTH, .tracks = 1 + round % 2};
        struct script other = {
            .length = (int)between(&seed, 1, CLUSTER_LENGTH),
            .tracks = longest.tracks,
            .buffer = between(&seed, 0, 30) * SECOND,
            .think = between(&seed, 0, VIDEO_STEP),
            .asks_past_end = one_in(&seed, 2),
            .shuffles_tracks = one_in(&seed, 2),
        };

        CHECK(alike(longest, other));
        longest.asks_past_end = true;
        CHECK(round > 1 || alike(longest, other));
    }
}

static void test_names_that_cannot_be_guessed(void)
{
    for (enum naming naming = NUMBER_FIRST; naming <= SIGNED; naming++) {
        struct script longer = {naming, .length = CLUSTER_LENGTH, .tracks = 1,
                                .buffer = 4 * PERIOD};
        struct script shorter = longer;

        shorter.length = 9;
        shorter.think = VIDEO_STEP / 2;
        CHECK(alike(longer, shorter));
        CHECK(slots_of(longer, 1) <= CLUSTER_LENGTH + 1 + VIDEO_BURST + 1);
    }
}

static void test_without_the_clock_length_shows(void)
{
    struct script script = {.length = 9, .tracks = 1, .buffer = PERIOD, .clock_off = true};

    CHECK(slots_of(script, 1) == 9);
}

static void test_a_late_player_gets_every_segment(void)
{
    struct script script = {RANGED, .length = CLUSTER_LENGTH, .tracks = 1};

    CHECK(slots_of(script, 1) > CLUSTER_LENGTH);
    CHECK(slots_of(script, 1) < CLUSTER_LENGTH + 8);
}

static void test_a_rendition_that_the_player_leaves_is_dropped(void)
{
    struct script longer = {.length = CLUSTER_LENGTH, .tracks = 2, .tried = 1}, shorter = longer;

    shorter.length = 12;
    CHECK(alike(longer, shorter));
    CHECK(slots_of(longer, 2) == CLUSTER_LENGTH + 1);
    CHECK(slots_of(longer, 3) < 12);
}

static void test_pausing_and_quitting_stop_the_slots(void)
{
    struct script quits = {.length = CLUSTER_LENGTH, .tracks = 1, .quit_at = 4};
    struct script pauses = {.length = CLUSTER_LENGTH, .tracks = 1, .pause_at = 4};

    CHECK(slots_of(quits, 1) == 4 + VIDEO_SHELF_MAX);
    CHECK(slots_of(pauses, 1) > CLUSTER_LENGTH);
}

static void test_pages_leave_at_once(void)
{
    struct session session = {.now = START};
    struct request page;

    TAILQ_INIT(&session.flying);
    video_init(&session.clock, false);
    parse(&page, "/page-1.html", "");
    get(&session, &page);
    CHECK(session.wire.count == 1 && session.wire.exchanges[0].at == START);
    CHECK(video_deadline(&session.clock) == NEVER);
}

static void test_counters(void)
{
    static const char *const cases[][2] = {
        {"/a1/chunk-stream0-00009.m4s", "/a1/chunk-stream0-00010.m4s"},
        {"/v2/99.mp4?t=5", "/v2/100.mp4?t=5"},
        {"/v1.2/part9", "/v1.2/part10"},
        {"/7/a%20b.ts", "/8/a%20b.ts"},
        {"/a%20b.mp4", NULL},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct request request, next;

        parse(&request, cases[i][0], "Range: bytes=0-\r\n");
        CHECK((request_counter(&request) == NO_COUNTER) == !cases[i][1]);
        if (cases[i][1]) {
            parse(&next, cases[i][1], "Range: bytes=0-\r\n");
            request_advance(&request, request_counter(&request));
            CHECK(request_equal(&request, &next));
            CHECK(memcmp(request.hashes, next.hashes, REQUEST_PREFIX_SIZE) == 0);
            request_free(&next);
        }
        request_free(&request);
    }
}

int main(void)
{
    test_counters();
    test_pages_leave_at_once();
    test_a_burst_and_then_one_slot_a_period();
    test_neither_title_nor_player_shows();
    test_without_the_clock_length_shows();
    test_a_rendition_that_the_player_leaves_is_dropped();
    test_pausing_and_quitting_stop_the_slots();
    test_a_late_player_gets_every_segment();
    test_names_that_cannot_be_guessed();
    return EXIT_SUCCESS;
}
