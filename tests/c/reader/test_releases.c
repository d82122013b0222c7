/* A page gets only its own release's shell and resources, on simulated time. */
#include "browsing.h"
#include "reader/pages/releases.h"

#define DIGEST(release, shell) ((uint64_t)(release) << 32 | (shell))
#define ON(page) IMAGE "Referer: http://wiki.localhost" page "\r\n"

static const char *const texts[] = {"0", "1", "2", "3", "4", "5", "6", "7", "8", "9"};

/* Each part's body is the number of its release, or of its shell. */
static void end_page(struct browsing *b, size_t position, const char *target, uint64_t digest)
{
    const char *text = texts[release_of(digest)];

    end_bundle(b, position, PAGE_OF(digest),
               SAMPLES({target, OK_HEAD, text}, {"/a.png", OK_HEAD, text}));
}

static void end_shell(struct browsing *b, size_t position, uint64_t digest)
{
    end_bundle(b, position, SHELL_OF(digest),
               SAMPLES({"/s.css", OK_HEAD, texts[shell_of(digest)]}));
}

static struct tab *view(struct browsing *b, const char *target, uint64_t digest)
{
    struct tab *tab = get(b, target, NAVIGATION);

    end_page(b, 0, target, digest);
    pass(b, SHELL_DELAY);
    if (calls_open(b))
        end_shell(b, 0, digest);
    return tab;
}

static bool gives(struct browsing *b, const char *target, const char *fields, const char *body)
{
    return got_whole(get(b, target, fields), 200, body);
}

static void test_a_release_with_the_same_shell_does_not_fetch_it(void)
{
    struct browsing *b = browsing_new(true);

    view(b, "/p", DIGEST(1, 1));
    CHECK(got_whole(view(b, "/p", DIGEST(2, 1)), 200, "2") && b->exchanges == 3);
    CHECK(gives(b, "/s.css", ON("/p"), "1") && gives(b, "/a.png", ON("/p"), "2"));
    browsing_free(b);
}

static struct tab *outrun(struct browsing *b, const char *method)
{
    view(b, "/p", DIGEST(1, 1));
    struct tab *page = ask_with(b, method, "/p", NAVIGATION, "");

    end_page(b, 0, "/p", DIGEST(2, 2));
    pass(b, SHELL_DELAY);
    end_shell(b, 0, DIGEST(3, 3));
    pass(b, SHELL_DELAY);
    CHECK(calls_open(b) == 2);
    end_shell(b, 1, DIGEST(4, 4));
    CHECK(!page->got.size);
    return page;
}

static void test_a_page_that_its_shell_has_outrun_is_fetched_again_with_it(void)
{
    struct browsing *b = browsing_new(true);
    struct tab *page = outrun(b, "GET");

    end_page(b, 0, "/p", DIGEST(4, 4));
    CHECK(got_whole(page, 200, "4") && gives(b, "/s.css", IMAGE, "4"));
    CHECK(gives(b, "/a.png", IMAGE, "4") && !calls_open(b));
    browsing_free(b);
}

static void test_a_form_is_not_sent_again_and_that_does_not_show(void)
{
    struct browsing *safe = browsing_new(true), *form = browsing_new(true);
    struct tab *page = outrun(form, "POST");

    outrun(safe, "GET");
    CHECK(call_at(form, 0)->request_size == REQUEST_PREFIX_SIZE);
    end_page(safe, 0, "/p", DIGEST(5, 5));
    end_failed(form, 0, VERDICT_GUEST_FAILED);
    pass(safe, SECOND);
    pass(form, SECOND);
    CHECK(got_whole(page, 200, "2") && refused(get(form, "/s.css", IMAGE), "not-in-bundle"));
    CHECK(strcmp((char *)safe->wire.memory, (char *)form->wire.memory) == 0);
    browsing_free(safe);
    browsing_free(form);
}

static void test_an_old_shell_does_not_stand_in_for_one_that_failed(void)
{
    struct browsing *b = browsing_new(true);

    view(b, "/p", DIGEST(1, 1));
    struct tab *page = get(b, "/q", NAVIGATION);

    end_page(b, 0, "/q", DIGEST(2, 2));
    pass(b, SHELL_DELAY);
    end_failed(b, 0, VERDICT_NO_GUEST);
    CHECK(got_whole(page, 200, "2") && refused(get(b, "/s.css", ON("/q")), "no-shell"));
    CHECK(refused(get(b, "/s.css", IMAGE), "no-shell"));
    browsing_free(b);
}

static void test_open_pages_keep_their_own_releases(void)
{
    struct browsing *b = browsing_new(true);

    view(b, "/p", DIGEST(1, 1));
    view(b, "/q", DIGEST(2, 2));
    for (int i = 0; i < 2; i++, pass(b, PAGE_QUIET)) {
        CHECK(gives(b, "/a.png", ON("/p?utm=1"), "1") && gives(b, "/s.css", ON("/p"), "1"));
        CHECK(gives(b, "/a.png", ON("/q"), "2") && gives(b, "/s.css", ON("/q"), "2"));
        CHECK(gives(b, "/a.png", IMAGE, "2") && gives(b, "/s.css", ON("/s.css"), "2"));
    }
    CHECK(!calls_open(b));
    browsing_free(b);
}

static void test_a_referer_that_a_policy_has_cut_does_not_name_the_home_page(void)
{
    struct browsing *b = browsing_new(true);

    view(b, "/", DIGEST(1, 1));
    view(b, "/q", DIGEST(2, 2));
    CHECK(gives(b, "/a.png", ON("/"), "2") && gives(b, "/s.css", ON("/"), "2"));
    browsing_free(b);
}

static void test_what_only_another_release_holds_is_not_given_to_a_new_page(void)
{
    struct browsing *b = browsing_new(true);

    get(b, "/p", NAVIGATION);
    end_bundle(b, 0, PAGE_OF(DIGEST(1, 1)),
               SAMPLES({"/p", OK_HEAD, "1"}, {"/old.png", OK_HEAD, "1"}));
    end_shell(b, 0, DIGEST(1, 1));
    view(b, "/p", DIGEST(2, 1));
    view(b, "/q", DIGEST(2, 1));
    CHECK(refused(get(b, "/old.png", ON("/q")), "not-in-bundle"));
    CHECK(refused(get(b, "/old.png", ON("/p")), "not-in-bundle"));
    CHECK(refused(get(b, "/old.png", IMAGE), "not-in-bundle"));

    /* The first view may still be open, and what it loads late must not leave. */
    pass(b, PAGE_QUIET);
    CHECK(gives(b, "/old.png", ON("/p"), "1") && gives(b, "/old.png", IMAGE, "1"));
    CHECK(!calls_open(b) && !get(b, "/old.png", ON("/q"))->got.size && calls_open(b) == 1);
    browsing_free(b);
}

/* Three tabs load at once, while each answer comes from any release, as it may between hosts. */
static void test_no_order_of_answers_mixes_releases(void)
{
    static const char *const targets[] = {"/p", "/q", "/r"};
    static const char *const fields[] = {ON("/p"), ON("/q"), ON("/r")};
    size_t styled = 0;

    for (uint64_t seed = 0; seed < 200; seed++) {
        struct browsing *b = browsing_new(true);
        struct tab *pages[COUNT_OF(targets)];
        uint64_t chance = seed;

        for (size_t i = 0; i < COUNT_OF(targets); i++)
            pages[i] = get(b, targets[i], NAVIGATION);
        for (; calls_open(b); pass(b, SHELL_DELAY)) {
            size_t position = between(&chance, 0, calls_open(b) - 1);
            uint32_t release = between(&chance, 1, 3);
            const struct call *call = call_at(b, position);

            if (sent(call, "Evenwire: shell"))
                end_shell(b, position, DIGEST(release, release));
            else
                end_page(b, position, targets[sent(call, "GET /")[5] - 'p'],
                         DIGEST(release, release));
        }
        for (size_t i = 0; i < COUNT_OF(targets); i++) {
            const char *own = (char *)pages[i]->got.memory + pages[i]->got.size - 1;
            struct tab *style = get(b, "/s.css", fields[i]);

            CHECK(got_whole(pages[i], 200, own) && gives(b, "/a.png", fields[i], own));
            CHECK(got_whole(style, 200, own) || refused(style, "not-in-bundle"));
            styled += got_whole(style, 200, own);
        }
        browsing_free(b);
    }
    CHECK(styled > 500);
}

int main(void)
{
    test_a_release_with_the_same_shell_does_not_fetch_it();
    test_a_page_that_its_shell_has_outrun_is_fetched_again_with_it();
    test_a_form_is_not_sent_again_and_that_does_not_show();
    test_an_old_shell_does_not_stand_in_for_one_that_failed();
    test_open_pages_keep_their_own_releases();
    test_a_referer_that_a_policy_has_cut_does_not_name_the_home_page();
    test_what_only_another_release_holds_is_not_given_to_a_new_page();
    test_no_order_of_answers_mixes_releases();
}
