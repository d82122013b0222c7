#include "serve/pages/edits.h"

#include "serve/bytes.h"
#include "serve/pages/texts.h"
#include "serve/url.h"

enum {
    /* No origin is longer, so no more of a URL is looked at to find where it ends. */
    URL_LOOK_MAX = 500,
};

void edits_replace(struct edits *edits, const char *from, size_t size, const char *replacement)
{
    edits->list = with_room(edits->list, edits->count, sizeof *edits->list);
    edits->list[edits->count++] =
        (struct edit){(size_t)(from - edits->text), size, must(strdup(replacement))};
}

static void make_url_local(struct edits *edits, const char *url, size_t size)
{
    const char *replacement;

    for (; size && strchr(SPACES, url[0]); size--)
        url++;
    while (size && strchr(SPACES, url[size - 1]))
        size--;
    size_t own = url_own_origin(edits->site, url, size, &replacement);

    if (own)
        edits_replace(edits, url, own, replacement);
}

/* The length of a URL that stands among other text, or enough of it to hold its origin. */
static size_t url_length(const char *url, const char *end)
{
    size_t size = 0;

    while (url + size < end && size < URL_LOOK_MAX && !strchr("\"'()<>,;&" SPACES, url[size]))
        size++;
    return size;
}

static const char *next_slashes(const char *from, const char *end)
{
    return memmem(from, (size_t)(end - from), "//", 2);
}

/* If `*at` comes just after `word`, moves it back over the word. */
static bool back_over(const char *start, const char **at, const char *word)
{
    bool follows = (size_t)(*at - start) >= strlen(word) && starts_with(*at - strlen(word), word);

    *at -= follows ? strlen(word) : 0;
    return follows;
}

/* Whether a stylesheet loads the URL that starts here. Any other string in it is text. */
static bool is_loaded(const char *start, const char *at)
{
    bool quoted = back_over(start, &at, "\"") || back_over(start, &at, "'");

    while (at > start && strchr(SPACES, at[-1]))
        at--;
    return back_over(start, &at, "url(") || (quoted && back_over(start, &at, "@import"));
}

static void make_css_local(struct edits *edits, const char *start, const char *end)
{
    for (const char *slashes = start; (slashes = next_slashes(slashes, end)); slashes += 2) {
        const char *url = slashes;

        if (!back_over(start, &url, "https:"))
            back_over(start, &url, "http:");
        if (is_loaded(start, url))
            make_url_local(edits, url, url_length(url, end));
    }
}

void edits_make_local(struct edits *edits, const char *from, size_t size, enum url_syntax syntax)
{
    if (syntax == URLS_ONE)
        make_url_local(edits, from, size);
    if (syntax == URLS_CSS)
        make_css_local(edits, from, from + size);
    if (syntax != URLS_SRCSET && syntax != URLS_REFRESH)
        return;
    char *value = must(strndup(from, size));
    const char *url, *rest = value;

    if (syntax == URLS_REFRESH) {
        url = url_in_refresh(value, &size);
        make_url_local(edits, from + (url - value), size);
    }
    while (syntax == URLS_SRCSET && (url = url_in_srcset(&rest, &size)))
        make_url_local(edits, from + (url - value), size);
    free(value);
}

static int by_place(const void *a, const void *b)
{
    const struct edit *first = a, *second = b;

    return (first->at > second->at) - (first->at < second->at);
}

void edits_apply(struct buffer *to, struct edits *edits)
{
    size_t done = 0;

    if (edits->count)
        qsort(edits->list, edits->count, sizeof *edits->list, by_place);
    buffer_reserve(to, edits->size + 1);
    for (size_t i = 0; i < edits->count; i++) {
        const struct edit *edit = &edits->list[i];

        if (edit->at >= done) {
            buffer_append(to, edits->text + done, edit->at - done);
            buffer_append(to, edit->replacement, strlen(edit->replacement));
            done = edit->at + edit->size;
        }
        free(edit->replacement);
    }
    buffer_append(to, edits->text + done, edits->size - done);
    free(edits->list);
}

bool text_names_site(const struct site *site, const char *text, size_t size)
{
    const char *end = text + size, *replacement;

    for (const char *url = text; (url = next_slashes(url, end)); url += 2)
        if (url_own_origin(site, url, url_length(url, end), &replacement))
            return true;
    return false;
}
