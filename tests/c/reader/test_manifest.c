/* What a player gets for a name that ends like a manifest's. */
#include "http/compose.h"
#include "reader/video/manifest.h"
#include "reader/video/playlist.h"
#include "viewing.h"

#define VARIANT "#EXT-X-STREAM-INF:BANDWIDTH=1\nv.m3u8\n"

static bool cuts_to(const char *text, const char *left)
{
    struct buffer cut = {0};
    bool same = playlist_cut(&cut, text, strlen(text), 0) && cut.size == strlen(left) &&
                memcmp(buffer_data(&cut), left, cut.size) == 0;

    buffer_free(&cut);
    return same;
}

static void test_what_is_commented_out_is_dropped(void)
{
    CHECK(
        cuts_to("#EXTM3U\n##EXT-X-STREAM-INF:BANDWIDTH=2\n#w.m3u8\n" VARIANT, "#EXTM3U\n" VARIANT));
    CHECK(cuts_to("#EXTM3U\n# #EXT-X-MEDIA:TYPE=AUDIO\n" VARIANT, "#EXTM3U\n" VARIANT));
    CHECK(cuts_to("#EXTM3U\n# a note\n#" VARIANT, "#EXTM3U\n# a note\nv.m3u8\n"));
}

static void test_a_manifest_is_asked_for_uncompressed(void)
{
    struct request request, plain;

    parse(&request, "/t.mpd", "Accept-Encoding: gzip\r\n");
    parse(&plain, "/t.mpd", "Accept-Encoding: identity\r\n");
    manifest_prepare(&request);
    CHECK(request_equal(&request, &plain));
    request_free(&request);
    request_free(&plain);
}

static bool oversized_is_passed_on(const char *target, const char *start)
{
    struct fetch *fetch = NEW(struct fetch);
    struct buffer response = {0};

    parse(&fetch->request, target, "");
    buffer_print(&response, "HTTP/1.1 200 OK\r\n\r\n%s%*s", start, (int)MANIFEST_BYTES_MAX, "");
    fetch_answer_with(fetch, &response);
    manifest_cut(fetch, 0, &(struct layouts){0});
    bool passed = fetch->call.body_size == response.size;

    fetch_free(fetch);
    return passed;
}

static void test_only_a_manifest_can_be_too_large(void)
{
    CHECK(oversized_is_passed_on("/plan.mpd", "a project's plan"));
    CHECK(oversized_is_passed_on("/songs.m3u8", "song.mp3\n"));
    CHECK(!oversized_is_passed_on("/t.mpd", "\xEF\xBB\xBF\n<MPD>"));
    CHECK(!oversized_is_passed_on("/t.m3u8", "#EXTM3U\n"));
}

int main(void)
{
    test_what_is_commented_out_is_dropped();
    test_a_manifest_is_asked_for_uncompressed();
    test_only_a_manifest_can_be_too_large();
    return EXIT_SUCCESS;
}
