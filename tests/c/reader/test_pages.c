/* Which requests of a browser leave, and when, on simulated time. */
#include "browsing.h"
#include "http/name.h"

#define PLAIN "HTTP/1.1 200 OK\r\nCache-Control: max-age=99\r\nContent-Length: 2\r\n\r\nhi"
#define GALLERY                                                                                    \
    SAMPLES({"/gallery", OK_HEAD, "gallery"}, {"/a.png", OK_HEAD, "a"},                            \
            {"/frame.html", OK_HEAD, "frame"}, {"/gone.png", "HTTP/1.1 404 Not Found\r\n", "no"},  \
            {"/huge.png"})
#define BARE SAMPLES({"/bare", OK_HEAD, "bare"})
#define OLD_BROWSER "User-Agent: Mozilla/5.0\r\nAccept-Language: en\r\n"
#define REFERER "Referer: http://wiki.localhost/gallery\r\n"
#define OLD_NAVIGATION OLD_BROWSER "Upgrade-Insecure-Requests: 1\r\n"

static bool is_named(const struct call *call, size_t which, const char *name)
{
    uint8_t hashes[REQUEST_PREFIX_SIZE];

    name_hashes(hashes, name, *name ? strlen(name) : 1 + strlen(name + 1), "", 0);
    return memcmp(call->request + which * NAME_HASH_SIZE, hashes, NAME_HASH_SIZE) == 0;
}

static void test_the_shell_leaves_beside_the_first_page_alone(void)
{
    struct browsing *b = browsing_new(true);
    struct tab *page = get(b, "/w?utm=1&id=a", NAVIGATION "Cookie: a=b\r\n");

    CHECK(b->exchanges == 2 && sent(call_at(b, 0), "\r\nEvenwire: page "));
    CHECK(is_named(call_at(b, 0), 0, "w?id=a") && is_named(call_at(b, 0), 1, "w?id=a"));
    CHECK(is_named(call_at(b, 1), 0, "\0shell") && is_named(call_at(b, 1), 1, "\0shell"));
    CHECK(sent(call_at(b, 1), "\r\nEvenwire: shell ") && !sent(call_at(b, 1), "Cookie"));
    struct tab *other = get(b, "/bare", NAVIGATION), *early = get(b, "/s.css", FROM("style"));

    end_bundle(b, 0, PAGE_OF(1), GALLERY);
    end_bundle(b, 1, PAGE_OF(1), BARE);
    pass(b, 5 * SECOND);
    CHECK(!page->got.size && !other->got.size && !early->got.size);
    end_bundle(b, 0, SHELL_OF(1), SHELL);
    CHECK(got_whole(page, 200, "gallery") && got_whole(other, 200, "bare"));
    CHECK(got_whole(early, 200, "style") && got_whole(get(b, "/a.png", IMAGE), 200, "a"));
    CHECK(b->exchanges == 3);
    browsing_free(b);
}

/* One reader loads a page with all that a browser may ask for. */
static void load_busily(struct browsing *b, const char *fields)
{
    static const char *const asked[][2] = {
        {"/a.png", IMAGE},
        {"/gone.png", IMAGE},
        {"/huge.png", IMAGE},
        {"/unforeseen.png", IMAGE},
        {"/frame.html", FROM("iframe")},
        {"/unforeseen.html", FROM("iframe")},
        {"/data.json", SCRIPT},
        {"/s.css", FROM("style") "If-None-Match: \"1\"\r\n"},
        {"/next", NAVIGATION "Sec-Purpose: prefetch;prerender\r\n"},
    };

    visit(b, GALLERY);
    for (size_t i = 0; i < COUNT_OF(asked); i++)
        CHECK(get(b, asked[i][0], fields ? fields : asked[i][1])->got.size || fields);
    CHECK(refused(ask_with(b, "POST", "/count", SCRIPT, "1"), "not-in-bundle"));
    pass(b, 60 * SECOND);
    CHECK(got_whole(get(b, "/a.png", IMAGE), 200, "a"));
    CHECK(got_whole(get(b, "/favicon.ico", IMAGE), 200, "icon"));
    CHECK(refused(get(b, "/huge.png", IMAGE), "dropped"));
    CHECK(refused(get(b, "/apple-touch-icon.png", IMAGE), "no-icon"));
    CHECK(refused(get(b, "/next", SCRIPT "Sec-Purpose: prefetch\r\n"), "unasked"));
    CHECK(refused(get(b, "/sw.js", FROM("serviceworker") "Service-Worker: script\r\n"), "unasked"));
    CHECK(refused(ask_with(b, "POST", "/csp", FROM("report"), "{}"), "unasked"));
    get(b, "/gallery", NAVIGATION);
}

static bool same_wire(const struct browsing *a, const struct browsing *b)
{
    return strcmp((char *)a->wire.memory, (char *)b->wire.memory) == 0;
}

static void test_the_wire_does_not_show_what_a_page_asks_for(void)
{
    struct browsing *bare = browsing_new(true), *busy = browsing_new(true);
    struct browsing *control = browsing_new(true);

    visit(bare, BARE);
    pass(bare, 60 * SECOND);
    get(bare, "/other", NAVIGATION);
    load_busily(busy, NULL);
    /* The control's requests are not known to be a browser's, so each one leaves. */
    load_busily(control, "");
    CHECK(bare->exchanges == 3 && same_wire(bare, busy) && !same_wire(bare, control));
    browsing_free(bare);
    browsing_free(busy);
    browsing_free(control);
}

static void test_a_miss_leaves_only_once_the_browser_has_been_quiet(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, GALLERY);
    for (int i = 0; i < 3; i++) {
        pass(b, PAGE_QUIET - 1);
        CHECK(refused(get(b, "/b.png", IMAGE), "not-in-bundle") && b->exchanges == 2);
    }
    pass(b, PAGE_QUIET);
    struct tab *tab = get(b, "/b.png", IMAGE);

    CHECK(sent(call_at(b, 0), "Evenwire: file "));
    end_plain(b, 0, PLAIN);
    CHECK(got_whole(tab, 200, "hi") && got(tab, "no-store") && !got(tab, "max-age"));

    visit(b, BARE);
    for (nanos waited = SECOND; waited <= PAGE_LOADING_MAX; waited += SECOND) {
        CHECK(!calls_open(b));
        pass(b, SECOND);
        get(b, "/poll", SCRIPT);
    }
    CHECK(calls_open(b) == 1);
    browsing_free(b);
}

static void test_a_page_that_a_script_or_a_frame_gets_brings_its_resources(void)
{
    static const char *const askers[] = {SCRIPT, FROM("iframe")};

    for (size_t i = 0; i < COUNT_OF(askers); i++) {
        struct browsing *b = browsing_new(true);

        visit(b, BARE);
        pass(b, PAGE_QUIET);
        struct tab *tab = get(b, "/gallery", askers[i]);

        CHECK(sent(call_at(b, 0), "Evenwire: page "));
        end_bundle(b, 0, PAGE_OF(1), GALLERY);
        CHECK(got_whole(tab, 200, "gallery") && got_whole(get(b, "/a.png", IMAGE), 200, "a"));
        CHECK(b->exchanges == 3);
        browsing_free(b);
    }
}

static void test_every_navigation_draws_its_exchange(void)
{
    static const char *const targets[] = {"/gallery", "/a.png", "/s.css", "/frame.html", "/x.zip"};
    struct browsing *b = browsing_new(true);

    CHECK(got(visit(b, GALLERY), "Cache-Control: no-store\r\n"));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct tab *tab = get(b, targets[i], NAVIGATION);

        CHECK(b->exchanges == 3 + i);
        end_plain(b, 0, PLAIN);
        CHECK(got_whole(tab, 200, "hi") && got(tab, "no-store") && !got(tab, "max-age"));
    }
    get(b, "/a.png", SCRIPT "Sec-Fetch-Mode: navigate\r\n");
    CHECK(sent(call_at(b, 0), "Evenwire: file "));
    browsing_free(b);
}

static void test_a_changed_shell_is_fetched_once_before_its_page_is_given(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, BARE);
    get(b, "/bare", NAVIGATION);
    end_bundle(b, 0, PAGE_OF(0), BARE);
    struct tab *page = get(b, "/bare", NAVIGATION);

    end_bundle(b, 0, PAGE_OF(2), BARE);
    pass(b, SHELL_DELAY - 1);
    CHECK(b->exchanges == 4);
    pass(b, 1);
    CHECK(b->exchanges == 5 && !page->got.size);
    end_bundle(b, 0, SHELL_OF(3), SAMPLES({"/s.css", OK_HEAD, "newer"}));
    pass(b, SECOND);
    CHECK(got_whole(page, 200, "bare") && got_whole(get(b, "/s.css", IMAGE), 200, "newer"));
    CHECK(b->exchanges == 5);
    browsing_free(b);
}

static void test_a_failed_shell_is_tried_at_the_next_navigation(void)
{
    struct browsing *b = browsing_new(true);

    CHECK(refused(get(b, "/a.png", IMAGE), "no-shell"));
    struct tab *page = get(b, "/gallery", NAVIGATION);

    end_failed(b, 1, VERDICT_TOO_SLOW);
    end_bundle(b, 0, PAGE_OF(1), GALLERY);
    pass(b, 60 * SECOND);
    CHECK(got_whole(page, 200, "gallery") && got_whole(get(b, "/a.png", IMAGE), 200, "a"));
    CHECK(refused(get(b, "/s.css", IMAGE), "no-shell") && b->exchanges == 2);
    visit(b, BARE);
    CHECK(got_whole(get(b, "/s.css", IMAGE), 200, "style") && b->exchanges == 4);
    browsing_free(b);
}

static void test_redirects_are_given_one_by_one_from_one_exchange(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, BARE);
    struct tab *first = ask_with(b, "POST", "/login", NAVIGATION, "u=a");

    CHECK(call_at(b, 0)->has_body && is_named(call_at(b, 0), 0, "\0form"));
    CHECK(is_named(call_at(b, 0), 1, "login"));
    end_bundle(b, 0, (struct bundle){.chain_count = 3, .shell_digest = 1},
               SAMPLES({"/login", "HTTP/1.1 307 -\r\nLocation: /in\r\n"},
                       {"/in", "HTTP/1.1 302 -\r\nLocation: /in\r\nSet-Cookie: s=1\r\n"},
                       {"/in", OK_HEAD, "welcome"}));
    CHECK(got_whole(first, 307, "") && got(first, "no-store"));
    CHECK(got(ask_with(b, "POST", "/in", NAVIGATION, "u=a"), "Set-Cookie: s=1\r\n"));
    /* Another form for the same target is no sequel, and must reach the server. */
    ask_with(b, "POST", "/in", NAVIGATION, "u=b");
    CHECK(b->exchanges == 4);
    CHECK(got_whole(get(b, "/in", NAVIGATION), 200, "welcome") && b->exchanges == 4);
    CHECK(!get(b, "/in", NAVIGATION)->got.size && b->exchanges == 5);
    browsing_free(b);
}

static void test_a_redirect_that_is_not_followed_is_forgotten(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, BARE);
    get(b, "/a", NAVIGATION);
    end_bundle(b, 0, (struct bundle){.chain_count = 2},
               SAMPLES({"/a", "HTTP/1.1 301 -\r\nLocation: /b\r\n"}, {"/b", OK_HEAD, "b"}));
    pass(b, PAGE_SEQUEL);
    CHECK(!get(b, "/b", NAVIGATION)->got.size && b->exchanges == 4);
    browsing_free(b);
}

static void test_a_tool_gets_the_server_s_bytes_and_is_never_refused(void)
{
    static const char *const tools[] = {"", "Accept: text/html\r\n", "Sec-Fetch-Mode: cors\r\n",
                                        "User-Agent: Mozilla/5.0\r\n"};
    struct browsing *b = browsing_new(true);

    for (size_t i = 0; i < 2 * COUNT_OF(tools); i++) {
        if (i == COUNT_OF(tools))
            visit(b, GALLERY);
        struct tab *tab = get(b, "/a.png", tools[i % COUNT_OF(tools)]);

        CHECK(calls_open(b) == 1 && sent(call_at(b, 0), "Evenwire: file "));
        end_bundle(b, 0, PAGE_OF(7), SAMPLES({"/", OK_HEAD "Cache-Control: max-age=99\r\n", "hi"}));
        CHECK(strcmp((char *)tab->got.memory, PLAIN) == 0);
    }
    pass(b, SECOND);
    CHECK(!calls_open(b));
    browsing_free(b);
}

static void test_a_browser_without_fetch_metadata_is_recognised(void)
{
    struct browsing *b = browsing_new(true);

    get(b, "/gallery", OLD_NAVIGATION);
    end_bundle(b, 0, PAGE_OF(1), GALLERY);
    end_bundle(b, 0, SHELL_OF(1), SHELL);
    CHECK(got_whole(get(b, "/a.png", OLD_BROWSER "Accept: image/avif\r\n"), 200, "a"));
    CHECK(got_whole(get(b, "/frame.html", OLD_NAVIGATION REFERER), 200, "frame"));
    CHECK(refused(get(b, "/b.js", OLD_BROWSER), "not-in-bundle") && b->exchanges == 2);
    get(b, "/bare", OLD_NAVIGATION REFERER);
    get(b, "/film.webm", OLD_BROWSER "Range: bytes=0-\r\n");
    CHECK(sent(call_at(b, 0), "Evenwire: page ") && sent(call_at(b, 1), "Evenwire: file "));
    browsing_free(b);
}

static void test_video_is_never_refused_or_held(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({"/watch", OK_HEAD, "watch"}, {"/v.m3u8", OK_HEAD, "stale"}));
    CHECK(refused(get(b, "/v/key", SCRIPT), "not-in-bundle"));
    get(b, "/clip.mp4", FROM("video"));
    struct tab *manifest = get(b, "/v.m3u8", SCRIPT);

    get(b, "/v/key", SCRIPT);
    struct tab *segment = get(b, "/v/1", SCRIPT);

    pass(b, VIDEO_STEP);
    CHECK(b->exchanges == 6 && refused(get(b, "/poster.png", IMAGE), "not-in-bundle"));
    end_plain(b, 0, PLAIN);
    end_bundle(b, 0, PAGE_OF(1), SAMPLES({"/v.m3u8", OK_HEAD, "#EXTM3U\n"}));
    end_plain(b, 0, PLAIN);
    call_at(b, 0)->next_sid = 9;
    call_at(b, 0)->period_us = 2000000;
    end_plain(b, 0, PLAIN);
    CHECK(got_whole(manifest, 200, "#EXTM3U\n") && !strcmp((char *)segment->got.memory, PLAIN));

    /* Another tab starts to load, while the track's slot carries the next segment. */
    get(b, "/bare", NAVIGATION);
    segment = get(b, "/v/2", SCRIPT);
    CHECK(!get(b, "/audio/1.m4s", SCRIPT)->got.size);
    CHECK(refused(get(b, "/data.json", SCRIPT), "not-in-bundle"));
    pass(b, SECOND);
    for (size_t i = calls_open(b); i--;)
        if (sent(call_at(b, i), "GET /v/2 ") && sent(call_at(b, i), "Evenwire: file "))
            end_plain(b, i, PLAIN);
    CHECK(got_whole(segment, 200, "hi"));
    browsing_free(b);
}

static void test_a_request_past_its_size_sends_nothing(void)
{
    static char text[FORM_ROOM];
    struct browsing *b = browsing_new(true);

    memset(text, '/', VIEW_ROOM);
    struct tab *view = get(b, text, NAVIGATION);

    CHECK(got(view, "HTTP/1.1 413 ") && got(view, "view_bytes"));
    memset(text, 'x', FORM_ROOM - 100);
    struct tab *form = ask_with(b, "POST", "/", NAVIGATION, text);

    CHECK(got(form, "HTTP/1.1 413 ") && got(form, "form_bytes") && !b->exchanges);
    ask_with(b, "POST", "/", NAVIGATION, text + 100);
    CHECK(b->exchanges == 2 && call_at(b, 0)->has_body && !call_at(b, 1)->has_body);
    browsing_free(b);
}

static void test_without_a_site_all_is_relayed_as_it_is(void)
{
    static const char *const askers[] = {NAVIGATION, IMAGE, SCRIPT "Sec-Purpose: prefetch\r\n"};
    static char body[FORM_ROOM - 70];
    struct browsing *b = browsing_new(false);

    for (size_t i = 0; i < COUNT_OF(askers); i++) {
        struct tab *tab = get(b, "/a?id=1", askers[i]);

        CHECK(calls_open(b) == 1 && is_named(call_at(b, 0), 0, "a"));
        end_plain(b, 0, PLAIN);
        CHECK(strcmp((char *)tab->got.memory, PLAIN) == 0);
    }
    memset(body, 'x', sizeof body - 1);
    ask_with(b, "PUT", "/a", "", body);
    CHECK(call_at(b, 0)->request_size <= REQUEST_PREFIX_SIZE + FORM_ROOM);
    end_plain(b, 0, PLAIN);
    browsing_free(b);
}

static void test_a_page_waits_for_the_terms_that_its_answer_announces(void)
{
    struct browsing *b = browsing_new(false);
    struct client *client = &b->driver.client;
    struct tab *page = get(b, "/gallery", NAVIGATION);

    client->outdated = true;
    end_bundle(b, 0, PAGE_OF(0), GALLERY);
    get(b, "/w?id=1", "");
    pass(b, SECOND);
    CHECK(!page->got.size && !calls_open(b));
    client->terms.has_pages = true;
    memcpy(client->terms.query_keys, "id", 3);
    client->outdated = false;
    wake_reader(b);
    pass(b, SHELL_DELAY);
    CHECK(is_named(call_at(b, 0), 0, "w?id=1"));
    end_bundle(b, 1, SHELL_OF(1), SHELL);
    CHECK(got_whole(page, 200, "gallery") && got_whole(get(b, "/s.css", IMAGE), 200, "style"));
    browsing_free(b);
}

static void test_an_address_that_was_seen_draws_the_entry_schedule(void)
{
    struct browsing *b = browsing_new(true);

    get(b, "/gallery", NAVIGATION "Evenwire: entry\r\n");
    get(b, "/gallery", NAVIGATION);
    CHECK(is_named(call_at(b, 0), 0, "\0entry") && !sent(call_at(b, 0), "entry"));
    CHECK(is_named(call_at(b, 1), 0, "\0shell") && is_named(call_at(b, 2), 0, "gallery"));
    browsing_free(b);
}

static void test_an_address_that_was_seen_exactly_is_named_in_its_entry(void)
{
    struct browsing *b = browsing_new(true);

    get(b, "/gallery/", NAVIGATION "Evenwire: exact-entry\r\n");
    CHECK(is_named(call_at(b, 0), 1, "gallery") && !sent(call_at(b, 0), "entry"));
    /* Half of the hash of "\0entry", and half of that of "\0/gallery/". */
    CHECK(memcmp(call_at(b, 0)->request, "\xd9\xc2\xd6\x6b\x52\x2c\x93\xa8\xd0\xb7\x55\x22",
                 NAME_HASH_SIZE) == 0);
    browsing_free(b);
}

static struct buffer noted[2];

static void note(const void *asker, const struct kept *kept)
{
    buffer_append(&noted[asker != NULL], kept->bytes, kept->packed_size);
}

static void test_a_later_reader_serves_an_open_page_from_what_was_noted(void)
{
    struct browsing *first = browsing_new(true), *later = browsing_new(true);

    first->reader.pages.note_bundle = note;
    visit(first, SAMPLES({"/a", OK_HEAD, "a"}, {"/a.png", OK_HEAD "Set-Cookie: a=1\r\n", "png"}));
    CHECK(!pages_restore(&later->reader.pages, (const uint8_t *)PLAIN, strlen(PLAIN)));
    for (size_t i = 0; i < COUNT_OF(noted); i++) {
        CHECK(pages_restore(&later->reader.pages, noted[i].memory, noted[i].size));
        buffer_free(&noted[i]);
    }
    struct tab *image = get(later, "/a.png", IMAGE);

    CHECK(got_whole(image, 200, "png") && !got(image, "Set-Cookie"));
    CHECK(got(get(first, "/a.png", IMAGE), "Set-Cookie"));
    CHECK(got_whole(get(later, "/s.css", FROM("style")), 200, "style") && !later->exchanges);
    visit(later, BARE);
    CHECK(later->exchanges == 1);
    browsing_free(first);
    browsing_free(later);
}

int main(void)
{
    test_the_shell_leaves_beside_the_first_page_alone();
    test_the_wire_does_not_show_what_a_page_asks_for();
    test_a_miss_leaves_only_once_the_browser_has_been_quiet();
    test_a_page_that_a_script_or_a_frame_gets_brings_its_resources();
    test_every_navigation_draws_its_exchange();
    test_a_changed_shell_is_fetched_once_before_its_page_is_given();
    test_a_failed_shell_is_tried_at_the_next_navigation();
    test_redirects_are_given_one_by_one_from_one_exchange();
    test_a_redirect_that_is_not_followed_is_forgotten();
    test_a_tool_gets_the_server_s_bytes_and_is_never_refused();
    test_a_browser_without_fetch_metadata_is_recognised();
    test_video_is_never_refused_or_held();
    test_a_request_past_its_size_sends_nothing();
    test_without_a_site_all_is_relayed_as_it_is();
    test_a_page_waits_for_the_terms_that_its_answer_announces();
    test_an_address_that_was_seen_draws_the_entry_schedule();
    test_an_address_that_was_seen_exactly_is_named_in_its_entry();
    test_a_later_reader_serves_an_open_page_from_what_was_noted();
}
