/* What a reader sends again when its tunnel is lost, on simulated time. */
#include "browsing.h"

#define BARE SAMPLES({"/bare", OK_HEAD, "bare"})
#define PLAIN OK_HEAD "Content-Length: 2\r\n\r\nhi"

static void test_a_page_and_its_shell_are_answered_by_the_next_tunnel(void)
{
    struct browsing *b = browsing_new(true);
    struct tab *page = get(b, "/bare", NAVIGATION "Cookie: a=b\r\n");

    end_failed(b, 0, VERDICT_TUNNEL_LOST);
    end_failed(b, 0, VERDICT_TUNNEL_LOST);
    CHECK(!page->got.size && sent(call_at(b, 0), "GET /bare ") && sent(call_at(b, 0), "a=b"));
    end_bundle(b, 0, PAGE_OF(1), BARE);
    end_bundle(b, 0, SHELL_OF(1), SHELL);
    CHECK(got_whole(page, 200, "bare") && got_whole(get(b, "/s.css", IMAGE), 200, "style"));
    CHECK(b->exchanges == 4);
    browsing_free(b);
}

static void test_only_a_lost_tunnel_repeats_a_request_and_only_once(void)
{
    struct browsing *b = browsing_new(true);
    struct tab *tab = get(b, "/a", "");

    end_failed(b, 0, VERDICT_TUNNEL_LOST);
    end_failed(b, 0, VERDICT_TUNNEL_LOST);
    CHECK(refused(tab, "tunnel-lost") && b->exchanges == 2);
    for (enum verdict verdict = VERDICT_TOO_LARGE; verdict < VERDICT_TUNNEL_LOST; verdict++) {
        get(b, "/a", "");
        end_failed(b, 0, verdict);
        CHECK(!calls_open(b));
    }
    browsing_free(b);
}

static void test_a_request_that_may_have_changed_something_has_a_stand_in(void)
{
    static const char *const cases[][2] = {
        {"POST", "a=1"}, {"POST", ""}, {"DELETE", ""}, {"PUT", "1"}, {"GET", "1"}};

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct browsing *b = browsing_new(true);
        struct tab *tab = ask_with(b, cases[i][0], "/save", "", cases[i][1]);
        uint8_t hashes[REQUEST_PREFIX_SIZE];

        memcpy(hashes, call_at(b, 0)->request, sizeof hashes);
        end_failed(b, 0, VERDICT_TUNNEL_LOST);
        const struct call *again = call_at(b, 0);

        CHECK(again->request_size == sizeof hashes &&
              !memcmp(again->request, hashes, sizeof hashes));
        CHECK(again->has_body == !!*cases[i][1] && !tab->got.size);
        end_plain(b, 0, PLAIN);
        CHECK(refused(tab, "tunnel-lost") && !calls_open(b));
        browsing_free(b);
    }
}

/* Without a site the reader repeats nothing, so there the test can play a client that repeats only
 * what is safe. */
static struct browsing *lose(const char *method, bool is_leaky)
{
    struct browsing *b = browsing_new(!is_leaky);
    struct tab *tab = ask_with(b, method, "/a", "", "");

    pass(b, SECOND);
    end_failed(b, 0, VERDICT_TUNNEL_LOST);
    if (is_leaky && strcmp(method, "GET") == 0)
        tab = get(b, "/a", "");
    pass(b, SECOND);
    buffer_print(&b->wire, "answered:%d ", tab->got.size > 0);
    return b;
}

static void test_a_repeat_does_not_show_the_method(void)
{
    static const char *const methods[] = {"HEAD", "POST", "DELETE"};

    for (size_t i = 0; i < 2 * COUNT_OF(methods); i++) {
        bool is_leaky = i % 2;
        struct browsing *safe = lose("GET", is_leaky), *other = lose(methods[i / 2], is_leaky);

        CHECK((strcmp((char *)safe->wire.memory, (char *)other->wire.memory) != 0) == is_leaky);
        browsing_free(safe);
        browsing_free(other);
    }
}

int main(void)
{
    test_a_page_and_its_shell_are_answered_by_the_next_tunnel();
    test_only_a_lost_tunnel_repeats_a_request_and_only_once();
    test_a_request_that_may_have_changed_something_has_a_stand_in();
    test_a_repeat_does_not_show_the_method();
}
