#include "reader/pages/releases.h"

static bool goes_with(const struct kept *kept, const void *context)
{
    const struct kept *page = context;

    if (!page || !release_of(page->digest))
        return true;
    return kept->is_shell ? shell_of(kept->digest) == shell_of(page->digest)
                          : kept->digest == page->digest;
}

/* A Referer of "/" names no page, because a referrer policy may cut any address down to that. */
static bool read_referrer(const struct store *store, const struct request *request, uint64_t *name)
{
    struct http parsed;

    request_parse(&parsed, request);
    const struct field *field = http_field(&parsed, request->message, "referer");

    if (!field)
        return false;
    *name = store_name(store, (const char *)request->message + field->value.at, field->value.size);
    return *name != store_name(store, "/", 1);
}

static const struct kept *newest_page(const struct store *store)
{
    const struct kept *kept;

    TAILQ_FOREACH (kept, &store->bundles, link)
        if (!kept->is_shell)
            break;
    return kept;
}

/* Tabs cannot be told apart, so the asker may be an older view of the page that it names, or any
 * open page if it names none. If its request left, that would show which page it is. So those
 * pages' bundles are tried too before a request leaves, and only then. */
struct item *releases_find(struct store *store, const struct request *request, bool by_name,
                           bool may_leave)
{
    const struct kept *newest = newest_page(store), *tried = NULL, *page;
    struct item *item = NULL;
    uint64_t name = 0;

    if (newest && release_of(newest->digest) && read_referrer(store, request, &name)) {
        TAILQ_FOREACH (page, &store->bundles, link) {
            if (page->is_shell || page->name != name || (tried && tried->digest == page->digest))
                continue;
            item = store_find(store, request, by_name, goes_with, page);
            tried = page;
            if (item || !may_leave)
                break;
        }
    }
    if (!item && (may_leave || !tried))
        item = store_find(store, request, by_name, goes_with, newest);
    if (!item && may_leave && !tried)
        item = store_find(store, request, by_name, goes_with, NULL);
    return item;
}
