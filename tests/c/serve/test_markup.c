/* How the guest reads and edits HTML, and the URLs in it. */
#include "check.h"
#include "serve/bytes.h"
#include "serve/pages/markup.h"
#include "serve/url.h"

static struct site site = {.server = {{.host = "up", .port = 8080}}};

static void check_text(const char *given, const char *got, const char *wanted)
{
    if (strcmp(got, wanted) != 0)
        fprintf(stderr, "%s\n  gives %s\n  not   %s\n", given, got, wanted);
    CHECK(strcmp(got, wanted) == 0);
}

static void urls_resolve_as_in_a_browser(void)
{
    static const char *const cases[][2] = {
        {"c", "/a/c"},
        {"", "/a/b?q"},
        {"?r#f", "/a/b?r"},
        {" ./c/../d/.\n", "/a/d/"},
        {"../../%2E%2e/c//d", "/c//d"},
        {"..", "/"},
        {"\\c\\d?e\\f/../g", "/c/d?e\\f/../g"},
        {"c d\xc3\xa9%41'\"?e '\"`", "/a/c%20d%C3%A9%41'%22?e%20%27%22`"},
        {"c\r\nX: y", "-"},
        {"/c\r\nX: y", "/cX:%20y"},
        {"HTTPS://A.example:443", "/"},
        {"//up:8080?c", "/?c"},
        {"https://a.example.evil/c", "-"},
        {"https://a.example@b.example/c", "-"},
        {"data:,c", "-"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *target = url_resolve(&site, "/a/b?q", cases[i][0], strlen(cases[i][0]));

        check_text(cases[i][0], target ? target : "-", cases[i][1]);
        free(target);
    }
}

static void check_edit(const char *html, const char *wanted)
{
    struct markup markup = {&site, "https://b.example https://c.example", html, strlen(html)};
    struct buffer edited = {0};

    CHECK(markup_edit(&edited, &markup, NULL, NULL));
    check_text(html, buffer_text(&edited), wanted ? wanted : html);
    CHECK(!wanted || markup_may_change(&markup));
    buffer_free(&edited);
}

static void own_urls_become_local(void)
{
    check_edit("<A HREF=https://a.example>\xe9</A>\r\n", "<A HREF=/>\xe9</A>\r\n");
    check_edit("<form action=' //up:8080/\xe9?a&amp;b'>", "<form action=' /\xe9?a&amp;b'>");
    check_edit("<a href=http://a.example//evil>", "<a href=/.//evil>");
    check_edit("<a href=http://a.example/&#47;evil>", "<a href=/./&#47;evil>");
    check_edit("<a href='https&#58;&#x2F;&#x2F;a.example/\"'>", "<a href=\"/&#34;\">");
    check_edit("<img srcset='//a.example/a,b 1x,//a.example/c'>", "<img srcset='/a,b 1x,/c'>");
    check_edit("<meta http-equiv=Refresh content='0;URL=http://a.example/b'>",
               "<meta http-equiv=Refresh content='0;URL=/b'>");
    check_edit("<p style='b:url(&quot;//a.example/b&quot;)'>", "<p style=\"b:url(&#34;/b&#34;)\">");
    check_edit("<style>@import 'https://a.example/a';b{c:URL( //a.example/d)}</style>",
               "<style>@import '/a';b{c:URL( /d)}</style>");
    check_edit("<template><a href=//a.example/b></template>", "<template><a href=/b></template>");
    check_edit("<p><a href=//a.example/b>c<p>d", "<p><a href=/b>c<p>d");
}

static void text_stays_text(void)
{
    check_edit("<textarea><a href=//a.example/b></textarea>https://a.example/", NULL);
    check_edit("<input value=https://a.example/><!-- <a href=//a.example/> -->", NULL);
    check_edit("<script>'<a href=//a.example/>'</script><meta content=//a.example/>", NULL);
    check_edit("<style>a{content:'https://a.example/'}</style>", NULL);
    check_edit("<a href=https://a.example.evil/><a href=https://a.example&#46;evil/>", NULL);
    check_edit("<base href=https://d.example/><a href=https://a.example/b>", NULL);
}

static void nothing_connects_to_another_site_unasked(void)
{
    check_edit("<link rel=Preconnect href=//d.example>", "<link rel=\"\" href=//d.example>");
    check_edit("<link rel='dns-prefetch icon' href=i>", "<link rel=\"icon\" href=i>");
    check_edit("<IFRAME src='ht\ntps://d.example'></iframe>",
               "<IFRAME src=\"about:blank\"></iframe>");
    check_edit("<object data=//d.example></object>", "<object data=\"about:blank\"></object>");
    check_edit("<embed src=https://c.example/><iframe src=f></iframe>", NULL);
}

/* `wanted` has a space after each reference. */
static void check_scan(const char *html, const char *wanted)
{
    struct buffer edited = {0}, list = {0};

    CHECK(markup_edit(&edited, &(struct markup){&site, "", html, strlen(html)}, "/d/p", &list));
    for (size_t i = 0; i < list.size; i++)
        list.memory[i] = list.memory[i] ? list.memory[i] : ' ';
    check_text(html, buffer_text(&list), wanted);
    buffer_free(&edited);
    buffer_free(&list);
}

static void a_scan_takes_what_a_browser_loads(void)
{
    check_scan("<link rel='Shortcut Icon' href=a><link rel=next href=no><script src=b></script>"
               "<body background=c><input type=image src=/e?f&amp;g><input src=no><a href=no>",
               "r/d/a r/d/b r/d/c r/e?f&g ");
    check_scan("<picture><source srcset='a 1x, b,c 2x'><img src=e srcset='f, g'></picture>",
               "r/d/a r/d/b,c r/d/e r/d/f r/d/g ");
    check_scan("<video src=no poster=a><source src=no><track src=b></video>", "r/d/a r/d/b ");
    check_scan("<svg><use xlink:href=a#b /><use href=#no /><image href=c /></svg>", "r/d/a r/d/c ");
    check_scan("<iframe src=a></iframe><object data=b></object><embed src=c>",
               "f/d/a f/d/b f/d/c ");
    check_scan("<img src=a><base href=/e/><base href=/no/><img src=''>", "r/e/a ");
    check_scan("<base href=//d.example/><img src=no><img src=//a.example/a>", "r/a ");
    check_scan("<template><img src=no></template><textarea><img src=no></textarea>", "");
}

/* Each paragraph makes the parser copy all the formatting elements before it. */
static void markup_that_explodes_is_given_up(void)
{
    struct buffer html = {0}, edited = {0};

    for (int i = 0; i < 3000; i++)
        buffer_print(&html, "<p><b id=%d>x", i);
    CHECK(!markup_edit(&edited, &(struct markup){&site, "", buffer_text(&html), html.size}, NULL,
                       NULL));
    CHECK(!edited.size);
    buffer_free(&html);
}

/* Version 0.10 of Gumbo fails an assertion on each. A later one may parse them. */
static void markup_that_confuses_the_parser_does_not_stop_the_program(void)
{
    static const char *const pages[] = {"<table><svg><desc><![CDATA[a]]>b",
                                        "<table><math><td><mi><select></table>"};

    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        struct markup markup = {&site, "", pages[i], strlen(pages[i])};
        struct buffer edited = {0};
        bool parsed = markup_edit(&edited, &markup, NULL, NULL);

        CHECK(edited.size == (parsed ? markup.size : 0));
        buffer_free(&edited);
    }
}

int main(void)
{
    site_add_origins(&site, "https://a.example");
    urls_resolve_as_in_a_browser();
    markup_that_explodes_is_given_up();
    markup_that_confuses_the_parser_does_not_stop_the_program();
    own_urls_become_local();
    text_stays_text();
    nothing_connects_to_another_site_unasked();
    a_scan_takes_what_a_browser_loads();
}
