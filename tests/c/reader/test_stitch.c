/* Files that a SegmentBase describes, read whole or by their index, on simulated time. */
#include "http/compose.h"
#include "viewing.h"

struct download {
    struct buffer received;
    struct fetch *piece; /* written, and more follows */
};

static void take_piece(struct session *session, struct download *download)
{
    struct fetch *answer = await_answer(session);

    CHECK(answer->asker == download);
    buffer_append(&download->received, answer->call.body, answer->call.body_size);
    download->piece = answer->rest ? answer : NULL;
    if (!answer->rest)
        fetch_free(answer);
}

static void begin(struct session *session, struct download *download, int track, const char *fields)
{
    struct request request;

    *download = (struct download){0};
    parse(&request, track ? "/7/v2.mp4" : "/7/v1.mp4", fields);
    video_ask(&session->clock, &request, download, session->now);
    take_piece(session, download);
}

static void read_on(struct session *session, struct download *download)
{
    if (!download->piece)
        return;
    video_read_on(&session->clock, download->piece, session->now);
    take_piece(session, download);
}

static void download_all(struct session *session, struct download *download, const char *fields)
{
    begin(session, download, 0, fields);
    while (download->piece)
        read_on(session, download);
}

/* Frees the download. If it is a whole response with a file's bytes, they are those from `first`.
 */
static unsigned status_of(struct download *download, const struct script *script, size_t first)
{
    size_t size = (size_t)file_size(script);
    uint8_t *file = indexed_file(script);
    struct response response;
    bool whole =
        response_read(&response, buffer_data(&download->received), download->received.size);
    unsigned status = whole ? response.parsed.parser.status_code : 0;
    char range[TEXT_MAX];

    snprintf(range, sizeof range, "bytes %zu-%zu/%zu", first, size - 1, size);
    if (status == HTTP_STATUS_PARTIAL_CONTENT)
        CHECK(http_field_is(&response.parsed, response.message, "content-range", range));
    if (status / 100 == 2) {
        CHECK(response.body.size == size - first);
        CHECK(memcmp(buffer_data(&response.body), file + first, size - first) == 0);
    }
    buffer_free(&response.body);
    buffer_free(&download->received);
    free(file);
    return status;
}

/* The picture is read once a period, and the sound `sound_lead` segments ahead of it. */
static struct wire wire_of_whole_files(struct script script, int sound_lead)
{
    struct session *session = open_title(script);
    struct download picture, sound;

    begin(session, &picture, 0, "Range: bytes=0-\r\n");
    read_on(session, &picture);
    begin(session, &sound, 1, "Range: bytes=0-\r\n");
    for (int i = 0; i <= sound_lead; i++)
        read_on(session, &sound);
    for (nanos due = session->now; picture.piece || sound.piece; due += PERIOD) {
        sleep_until(session, due);
        read_on(session, &picture);
        read_on(session, &sound);
    }
    CHECK(status_of(&picture, &script, 0) == HTTP_STATUS_PARTIAL_CONTENT);
    CHECK(status_of(&sound, &script, 0) == HTTP_STATUS_PARTIAL_CONTENT);
    return close_title(session);
}

static void test_whole_files_show_neither_title_nor_player(void)
{
    struct script longest = {INDEXED, CLUSTER_LENGTH, .tracks = 2};
    struct wire wire = wire_of_whole_files(longest, 0);
    uint64_t seed = 1;

    CHECK(wire.count == 1 + 2 * (2 + CLUSTER_LENGTH));
    for (int round = 0; round < 10; round++) {
        struct script other = longest;

        other.length = (int)between(&seed, 1, CLUSTER_LENGTH);
        other.extra_bytes = (int)between(&seed, 0, 500);
        CHECK(same_wire(wire, wire_of_whole_files(other, (int)between(&seed, 0, 10))));
        longest.trailer = 500;
        other.trailer = other.length;
        CHECK(same_wire(wire_of_whole_files(longest, 0), wire_of_whole_files(other, 1)));
        longest.trailer = 0;
    }
}

static void check_any_start_gets_the_rest(struct script script)
{
    static const int starts[] = {0, 1, INDEX_AT, INDEX_AT + 9, SEGMENTS_AT, 2500, 3999, 4000, 4100};
    struct download download;
    char fields[TEXT_MAX];

    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        struct session *session = open_title(script);
        unsigned status = script.ignores_range ? 200 : starts[i] < file_size(&script) ? 206 : 416;

        snprintf(fields, sizeof fields, "Range: bytes=%d-\r\n", starts[i]);
        /* The second time, the index is known. */
        for (int time = 0; time < 2; time++) {
            download_all(session, &download, fields);
            CHECK(status_of(&download, &script, status == 200 ? 0 : (size_t)starts[i]) == status);
        }
        download_all(session, &download, "");
        CHECK(status_of(&download, &script, 0) == HTTP_STATUS_OK);
        close_title(session);
    }
}

static void test_any_start_gets_the_rest_of_the_file(void)
{
    for (int trailer = 0; trailer <= 100; trailer += 100) {
        struct script script = {INDEXED, .length = 3, .tracks = 1, .trailer = trailer};

        check_any_start_gets_the_rest(script);
        script.lists_whole_files = true;
        check_any_start_gets_the_rest(script);
        script.has_other_index = true;
        check_any_start_gets_the_rest(script);
        script.has_other_index = false;
        script.ignores_range = true;
        check_any_start_gets_the_rest(script);
    }
}

static void test_a_trailer_that_no_schedule_holds_cuts_the_response_short(void)
{
    struct script script = {INDEXED, 3, .tracks = 1, .trailer = 9, .trailer_is_too_large = true};
    struct session *session = open_title(script);
    struct download download;

    download_all(session, &download, "");
    CHECK(download.received.size > (size_t)segment_start(&script, 4));
    CHECK(status_of(&download, &script, 0) == 0);
    close_title(session);
}

static void test_a_failed_segment_cuts_the_response_short(void)
{
    struct script script = {INDEXED, .length = 6, .tracks = 1, .failing = 3};
    struct session *session = open_title(script);
    struct download download;

    download_all(session, &download, "");
    CHECK(download.received.size > (size_t)segment_start(&script, 3));
    CHECK(status_of(&download, &script, 0) == 0);
    close_title(session);
}

static void test_a_file_that_is_listed_whole_is_not_fetched_segment_by_segment(void)
{
    struct script script = {INDEXED, CLUSTER_LENGTH, .tracks = 1, .lists_whole_files = true};
    struct session *session = open_title(script);
    struct download download;

    download_all(session, &download, "");
    CHECK(status_of(&download, &script, 0) == HTTP_STATUS_OK);
    CHECK(close_title(session).count == 1 + 4);
}

static void test_a_player_that_reads_the_index_need_not_read_ahead(void)
{
    struct script script = {INDEXED, .length = 12, .tracks = 1};
    struct session *session = open_title(script);
    struct request index;

    parse(&index, "/7/v1.mp4", "Range: bytes=100-999\r\n");
    CHECK(get(session, &index) && get_segment(session, 1, 1));
    session->playing_since = session->now;
    for (int number = 2; number <= script.length; number++)
        play_segment(session, number);
    CHECK(!session->stalls);
    CHECK(close_title(session).count == 2 + CLUSTER_LENGTH);
}

int main(void)
{
    test_whole_files_show_neither_title_nor_player();
    test_any_start_gets_the_rest_of_the_file();
    test_a_trailer_that_no_schedule_holds_cuts_the_response_short();
    test_a_failed_segment_cuts_the_response_short();
    test_a_file_that_is_listed_whole_is_not_fetched_segment_by_segment();
    test_a_player_that_reads_the_index_need_not_read_ahead();
    return EXIT_SUCCESS;
}
