/* The session clock, between a simulated player and a simulated host, on simulated time. */
#include "viewing.h"

static struct wire wire_of(struct script script, bool may_stall)
{
    struct session *session = open_title(script);
    int last = script.quit_at ? script.quit_at : script.length + script.asks_past_end;

    for (int rendition = 1; rendition <= script.tracks + script.tried; rendition++)
        CHECK(get_segment(session, rendition, 1));
    session->playing_since = session->now;
    for (int number = 2; number <= last; number++)
        play_segment(session, number);
    CHECK(may_stall || !session->stalls);
    return close_title(session);
}

static bool alike(struct script a, struct script b)
{
    return same_wire(wire_of(a, false), wire_of(b, false));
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

static void test_a_track_that_ends_before_another_keeps_its_cover(void)
{
    for (enum naming naming = NUMBERED; naming <= SIGNED; naming++)
        for (int past_end = 0; past_end <= (naming == NUMBERED); past_end++) {
            struct script even = {naming, 30, .tracks = 2, .buffer = 4 * PERIOD,
                                  .asks_past_end = past_end};
            struct script uneven = even;

            for (uneven.sound_lacks = 10; uneven.sound_lacks <= 20; uneven.sound_lacks += 10)
                CHECK(same_wire(wire_of(even, true), wire_of(uneven, true)));
        }
}

static void test_pausing_and_quitting_stop_the_slots(void)
{
    struct script quits = {.length = CLUSTER_LENGTH, .tracks = 1, .quit_at = 4};
    struct script pauses = {.length = CLUSTER_LENGTH, .tracks = 1, .pause_at = 4};

    CHECK(slots_of(quits, 1) == 4 + VIDEO_SHELF_MAX);
    CHECK(slots_of(pauses, 1) > CLUSTER_LENGTH);
}

/* It starts with the lowest rendition that it knows of, and goes to the highest at `rises_at`. */
static struct wire wire_of_adaptive(int length, int rises_at, bool heeds_manifest,
                                    unsigned step_down)
{
    struct session *session = open_title((struct script){.length = length});
    int lowest = RENDITIONS, highest = 1;
    struct request master;

    session->clock.step_down = step_down;
    parse(&master, "/7/title.m3u8", "");
    video_ask(&session->clock, &master, session, session->now);
    struct fetch *answer = await_answer(session);

    for (int rendition = 1; rendition <= RENDITIONS; rendition++) {
        char name[] = {'\n', 'v', (char)('0' + rendition)};

        if (!heeds_manifest ||
            memmem(answer->call.body, answer->call.body_size, name, sizeof name)) {
            lowest = MIN(lowest, rendition);
            highest = rendition;
        }
    }
    fetch_free(answer);
    for (int number = 1; number <= length; number++)
        CHECK(get_segment(session, number < rises_at ? lowest : highest, number));
    return close_title(session);
}

static void test_an_adaptive_player_has_no_choice(void)
{
    for (unsigned step_down = 0; step_down <= RENDITIONS; step_down++) {
        struct wire wire = wire_of_adaptive(30, 3, true, step_down);
        uint64_t rendition = wire.exchanges[wire.count - 1].sid / SIDS_PER_RENDITION;

        CHECK(same_wire(wire, wire_of_adaptive(20, 9, true, step_down)));
        CHECK(rendition == MAX(1, RENDITIONS - step_down));
    }
    CHECK(!same_wire(wire_of_adaptive(30, 3, false, 0), wire_of_adaptive(30, 9, false, 0)));
}

static void ask_for(struct session *session, int number, void *reader)
{
    struct request request;

    name_segment(&request, &session->script, 1, number);
    video_ask(&session->clock, &request, reader, session->now);
}

static void read_up_to(struct session *session, int first, int last)
{
    for (int number = first; number <= last; number++)
        CHECK(get_segment(session, 1, number));
}

/* The segment comes well within a period, and those after it before their play times. */
static void check_resumes_at(struct session *session, int number)
{
    nanos asked = session->now;

    CHECK(get_segment(session, 1, number));
    CHECK(session->now - asked <= VIDEO_SEEK_GRACE + 2 * VIDEO_STEP + LATENCY);
    session->playing_since = session->now - (number - 1) * PERIOD;
    session->script.buffer = 4 * PERIOD;
    for (int next = number + 1; next <= session->script.length; next++) {
        play_segment(session, next);
        CHECK(session->script.naming != NUMBERED || next != number + VIDEO_BURST ||
              session->now - asked < PERIOD);
    }
    CHECK(!session->stalls);
}

static void test_a_seek_is_prompt(void)
{
    static const enum naming namings[] = {NUMBERED, NUMBER_FIRST, RANGED, SIGNED};

    for (size_t i = 0; i < COUNT_OF(namings); i++)
        for (int ahead = 2; ahead <= 10; ahead++)
            for (int idle = 0; idle <= (namings[i] == NUMBERED ? 3 : 0); idle++) {
                struct session *session =
                    open_title((struct script){namings[i], CLUSTER_LENGTH, .tracks = 1});

                read_up_to(session, 1, 6);
                sleep_until(session, session->now + idle * PERIOD);
                check_resumes_at(session, 6 + ahead);
                CHECK(close_title(session).count < CLUSTER_LENGTH + 12);
            }
}

static void test_a_seek_after_an_abandoned_request_is_prompt(void)
{
    for (enum naming naming = NUMBERED; naming <= SIGNED; naming++) {
        struct session *session = open_title((struct script){naming, CLUSTER_LENGTH, .tracks = 1});
        int abandoned;

        read_up_to(session, 1, 6);
        ask_for(session, 7, &abandoned);
        video_abandon(&session->clock, &abandoned);
        nanos asked = session->now;

        ask_for(session, 8, session);
        struct fetch *answer = await_answer(session);

        CHECK(answer->asker == &abandoned && answer->verbatim && !answer->call.body_size);
        fetch_free(answer);
        answer = await_answer(session);
        CHECK(answer->asker == session && session->now - asked <= VIDEO_STEP + LATENCY);
        fetch_free(answer);
        close_title(session);
    }
}

/* It asks for segments in pairs, the later one first. */
static void test_requests_that_cross_are_no_seek(void)
{
    struct script script = {.length = 21, .tracks = 1};

    for (nanos idle = 0; idle <= 2 * PERIOD; idle += PERIOD) {
        struct session *session = open_title(script);

        read_up_to(session, 1, 3);
        sleep_until(session, session->now + idle);
        for (int number = 4; number < script.length; number += 2) {
            ask_for(session, number + 1, session);
            sleep_until(session, session->now + VIDEO_STEP);
            ask_for(session, number, session);
            fetch_free(await_answer(session));
            fetch_free(await_answer(session));
            sleep_until(session, session->now + MIN(idle, 2 * PERIOD - VIDEO_STEP));
        }
        CHECK(same_wire(close_title(session), wire_of(script, false)));
    }
}

/* hls.js gives up after ten seconds, which can be just as a segment of that length arrives. */
static void test_a_player_that_times_out_and_asks_again_does_not_show(void)
{
    for (enum naming naming = NUMBERED; naming <= RANGED; naming += RANGED) {
        struct script script = {naming, .length = 20, .tracks = 1, .buffer = 4 * PERIOD};
        struct session *session = open_title(script);
        int abandoned;

        read_up_to(session, 1, 3);
        for (int number = 4; number <= script.length; number++) {
            ask_for(session, number, &abandoned);
            sleep_until(session, session->now + (number % 2 ? PERIOD : PERIOD / 2));
            video_abandon(&session->clock, &abandoned);
            ask_for(session, number, session);
            fetch_free(await_answer(session));
            fetch_free(await_answer(session));
        }
        CHECK(same_wire(close_title(session), wire_of(script, false)));
    }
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
    test_a_track_that_ends_before_another_keeps_its_cover();
    test_pausing_and_quitting_stop_the_slots();
    test_a_late_player_gets_every_segment();
    test_names_that_cannot_be_guessed();
    test_an_adaptive_player_has_no_choice();
    test_a_seek_is_prompt();
    test_a_seek_after_an_abandoned_request_is_prompt();
    test_requests_that_cross_are_no_seek();
    test_a_player_that_times_out_and_asks_again_does_not_show();
    return EXIT_SUCCESS;
}
