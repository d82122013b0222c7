/* What a browser is given from the shell and from bundles, and how long those are kept. */
#include "browsing.h"

#define PAGE "/page", OK_HEAD, "page"
#define TAG "\"1e04d4f07798d884\"" /* of "0123456789" */
#define PLAIN "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi"

static void test_ranges_and_conditions_are_answered_here(void)
{
    static const struct {
        const char *fields;
        unsigned status;
        const char *body, *line;
    } cases[] = {
        {IMAGE, 200, "0123456789", "Cache-Control: no-cache\r\n"},
        {IMAGE "Range: bytes=2-4\r\n", 206, "234", "Content-Range: bytes 2-4/10\r\n"},
        {IMAGE "Range: bytes=8-99\r\nIf-Range: " TAG "\r\n", 206, "89", "bytes 8-9/10"},
        {IMAGE "Range: bytes=7-\r\n", 206, "789", "bytes 7-9/10"},
        {IMAGE "Range: bytes=10-\r\n", 416, "", "bytes */10"},
        {IMAGE "Range: bytes=2-4\r\nIf-Range: \"0\"\r\n", 200, "0123456789", ""},
        {IMAGE "Range: bytes=0-1,4-5\r\n", 200, "0123456789", ""},
        {IMAGE "If-None-Match: \"0\", " TAG "\r\n", 304, "", "ETag: " TAG},
        {IMAGE "If-None-Match: \"1\"\r\n", 200, "0123456789", ""},
    };
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE},
                     {"/a", OK_HEAD "ETag: \"1\"\r\nCache-Control: max-age=9\r\n", "0123456789"},
                     {"/gone", "HTTP/1.1 404 Not Found\r\n", "no"}));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tab *tab = get(b, "/a", cases[i].fields);

        CHECK(got_whole(tab, cases[i].status, cases[i].body) && got(tab, cases[i].line));
        CHECK(!got(tab, "max-age") && conversation_phase(tab->conversation) == PHASE_READING);
    }
    struct tab *head = ask_with(b, "HEAD", "/a", SCRIPT, "");

    CHECK(got(head, "Content-Length: 10\r\n\r\n") && !got(head, "0123"));
    CHECK(got_whole(get(b, "/gone", IMAGE "Range: bytes=0-0\r\n"), 404, "no") && b->exchanges == 2);
    browsing_free(b);
}

static void test_an_exact_target_beats_a_name_and_the_newest_beats_the_rest(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE}, {"/f?m=1", OK_HEAD, "one"}, {"/a b", OK_HEAD, "old"},
                     {"/d", "HTTP/1.1 301 -\r\nLocation: /d/\r\n"}, {"/d/", OK_HEAD, "folder"}));
    visit(b, SAMPLES({PAGE}, {"/f?m=2", OK_HEAD, "two"}, {"/a%20b", OK_HEAD, "new"}));
    CHECK(got_whole(get(b, "/f?m=1", IMAGE), 200, "one"));
    CHECK(got_whole(get(b, "/f?m=3", SCRIPT), 200, "two"));
    CHECK(refused(get(b, "/f?id=3", IMAGE), "not-in-bundle"));
    CHECK(got_whole(get(b, "/%61%20b", IMAGE), 200, "new"));
    CHECK(got_whole(get(b, "/d", IMAGE), 301, "") &&
          got_whole(get(b, "/d?1", IMAGE), 200, "folder"));
    pass(b, PAGE_QUIET);
    CHECK(!get(b, "/f?m=3", SCRIPT)->got.size && calls_open(b) == 1);
    browsing_free(b);
}

static void test_a_script_that_asks_again_is_not_left_with_a_stale_answer(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE}, {"/items", OK_HEAD, "[]"},
                     {"/clock", OK_HEAD "Cache-Control: no-store\r\n", "noon"}));
    pass(b, PAGE_QUIET);
    CHECK(got_whole(get(b, "/clock", SCRIPT), 200, "noon"));
    CHECK(got_whole(get(b, "/items", SCRIPT), 200, "[]"));
    CHECK(got_whole(get(b, "/items", SCRIPT), 200, "[]") && !calls_open(b));
    CHECK(!get(b, "/clock", SCRIPT)->got.size);
    ask_with(b, "POST", "/items", SCRIPT, "milk");
    CHECK(!get(b, "/items", SCRIPT)->got.size && calls_open(b) == 3);
    browsing_free(b);
}

static void test_only_the_newest_page_sets_cookies_and_only_once(void)
{
    static const char head[] = OK_HEAD "Set-Cookie: session=1\r\n";
    struct browsing *b = browsing_new(true);

    get(b, "/page", NAVIGATION);
    end_bundle(b, 1, SHELL_OF(1), SAMPLES({"/shared", head}));
    CHECK(!got(get(b, "/shared", IMAGE), "Set-Cookie"));
    end_bundle(b, 0, PAGE_OF(1), SAMPLES({PAGE}, {"/a", head}, {"/b", head}));
    CHECK(got(get(b, "/a", IMAGE), "Set-Cookie") && !got(get(b, "/a", IMAGE), "Set-Cookie"));
    visit(b, SAMPLES({PAGE}));
    struct tab *older = get(b, "/b", IMAGE);

    CHECK(got_whole(older, 200, "") && !got(older, "Set-Cookie"));
    browsing_free(b);
}

static void test_another_site_is_given_nothing_that_is_held(void)
{
    static const char *const foreign[] = {
        IMAGE "Sec-Fetch-Site: cross-site\r\n",
        SCRIPT "Sec-Fetch-Site: same-site\r\nReferer: http://wiki.localhost:81/\r\n",
        "User-Agent: Mozilla/5.0\r\nAccept-Language: en\r\nReferer: https://a.example/\r\n",
    };
    static const char sandboxed[] =
        IMAGE "Sec-Fetch-Site: cross-site\r\nReferer: http://wiki.localhost/\r\n";
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE}, {"/private", OK_HEAD, "secret"}));
    pass(b, PAGE_QUIET);
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        CHECK(!get(b, "/private", foreign[i])->got.size && calls_open(b) == i + 1);
    CHECK(got_whole(get(b, "/private", sandboxed), 200, "secret"));
    browsing_free(b);
}

static void test_the_policy_is_added_to_the_server_s_own(void)
{
    const char *origins[] = {"https://cdn.example:8443", "https://a.example; script-src *", "*"};
    struct browsing *b = browsing_new(true);
    struct tab *page = get(b, "/page", NAVIGATION);

    end_bundle(b, 1, SHELL_OF(1), SHELL);
    end_bundle(b, 0, (struct bundle){.chain_count = 1, .origins = origins, .origin_count = 3},
               SAMPLES({"/page", OK_HEAD "Content-Security-Policy: script-src 'none'\r\n"
                                         "Link: <//a.example>; rel=PreConnect\r\nNEL: {}\r\n"
                                         "Link: </next>; rel=next\r\n"}));
    CHECK(got(page, "Content-Security-Policy: script-src 'none'\r\n") && got(page, "rel=next"));
    CHECK(got(page, " mediastream: https://cdn.example:8443\r\n"));
    CHECK(!got(page, "a.example") && !got(page, "NEL"));
    CHECK(got(get(b, "/s.css", FROM("worker")), " https://cdn.example:8443\r\n"));
    browsing_free(b);
}

static void test_a_bad_bundle_is_named(void)
{
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE}, {"/a", "nonsense\r\n", "a"}));
    CHECK(refused(get(b, "/a", IMAGE), "bad-bundle"));
    struct tab *page = get(b, "/page", NAVIGATION), *file = get(b, "/page", "");

    end_plain(b, 0, "EVWBNDL1 and no more than this, which is no index");
    end_bundle(b, 0, SHELL_OF(1), SHELL);
    CHECK(refused(page, "bad-bundle") && refused(file, "bad-bundle"));
    browsing_free(b);
}

/* A page with one resource of a quarter of the store's room. */
static void visit_large(struct browsing *b, const char *target)
{
    static uint8_t body[STORE_BYTES_MAX / 4];
    struct bundle_part parts[] = {
        {"/page", OK_HEAD "\r\n", body, 0, 0},
        {target, OK_HEAD "\r\n", body, sizeof body, sizeof body},
    };
    struct buffer bytes = {0};

    CHECK(
        bundle_write(&bytes, &(struct bundle){.parts = parts, .part_count = 2, .chain_count = 1}));
    get(b, "/page", NAVIGATION);
    end_call(b, call_at(b, 0), VERDICT_OK, bytes.memory, bytes.size);
    buffer_free(&bytes);
}

static void test_a_page_in_use_outlives_others_and_an_expired_one_sends_nothing(void)
{
    static const char *const targets[] = {"/1", "/2", "/3", "/4"};
    struct browsing *b = browsing_new(true);

    visit(b, SAMPLES({PAGE}, {"/open", OK_HEAD, "open"}));
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        visit_large(b, targets[i]);
        CHECK(got_whole(get(b, "/open", IMAGE), 200, "open"));
    }
    pass(b, PAGE_QUIET);
    CHECK(refused(get(b, "/1", IMAGE), "page-expired") && !calls_open(b));
    CHECK(got(ask_with(b, "HEAD", "/2", SCRIPT, ""), OK_HEAD));
    CHECK(b->reader.pages.store.bytes <= STORE_BYTES_MAX);
    for (size_t i = 0; i < STORE_BUNDLES_MAX; i++)
        visit(b, SAMPLES({PAGE}));
    CHECK(b->reader.pages.store.count == STORE_BUNDLES_MAX);
    CHECK(got_whole(get(b, "/s.css", IMAGE), 200, "style"));
    browsing_free(b);
}

/* Posts a form, ends its call with `verdict`, and gives the token that it had. */
static uint64_t post(struct browsing *b, const char *fields, const char *body, enum verdict verdict)
{
    char digits[17] = "";

    ask_with(b, "POST", "/save", fields, body);
    const char *field = sent(call_at(b, 0), "Evenwire: ");

    CHECK(strspn(field + strlen("Evenwire: page "), "0123456789abcdef") == 32);
    memcpy(digits, field + strlen("Evenwire: page "), 16);
    end_call(b, call_at(b, 0), verdict, PLAIN, strlen(PLAIN));
    return strtoull(digits, NULL, 16);
}

static void test_a_token_is_reused_only_by_a_retry_after_too_slow(void)
{
    static const char form[] = NAVIGATION "Cookie: a\r\nAccept: */*\r\nReferer: /edit\r\n";
    static const char reload[] = "Cache-Control: max-age=0\r\nAccept: */*\r\nCookie: a\r\n"
                                 "Sec-Fetch-User: ?1\r\nEvenwire: file 0\r\n" NAVIGATION;
    struct browsing *b = browsing_new(false);

    CHECK(post(b, form, "1", VERDICT_OK) != post(b, form, "1", VERDICT_TOO_LARGE));
    uint64_t late = post(b, form, "1", VERDICT_TOO_SLOW);

    pass(b, 30 * SECOND);
    CHECK(b->exchanges == 3);
    CHECK(post(b, form, "2", VERDICT_OK) != late);
    CHECK(post(b, NAVIGATION "Cookie: b\r\nAccept: */*\r\n", "1", VERDICT_OK) != late);
    CHECK(post(b, reload, "1", VERDICT_TOO_SLOW) == late);
    CHECK(post(b, reload, "1", VERDICT_TUNNEL_LOST) == late);
    CHECK(post(b, reload, "1", VERDICT_OK) == late);
    CHECK(post(b, reload, "1", VERDICT_OK) != late);
    late = post(b, form, "1", VERDICT_TOO_SLOW);
    pass(b, TOKEN_LIFE);
    CHECK(post(b, form, "1", VERDICT_OK) != late);
    browsing_free(b);
}

int main(void)
{
    test_ranges_and_conditions_are_answered_here();
    test_an_exact_target_beats_a_name_and_the_newest_beats_the_rest();
    test_a_script_that_asks_again_is_not_left_with_a_stale_answer();
    test_only_the_newest_page_sets_cookies_and_only_once();
    test_another_site_is_given_nothing_that_is_held();
    test_the_policy_is_added_to_the_server_s_own();
    test_a_bad_bundle_is_named();
    test_a_page_in_use_outlives_others_and_an_expired_one_sends_nothing();
    test_a_token_is_reused_only_by_a_retry_after_too_slow();
}
