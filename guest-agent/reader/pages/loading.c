#include "reader/pages/loading.h"

#include "reader/pages/answer.h"
#include "reader/pages/releases.h"
#include "reader/video/video.h"

void loading_start(struct loading *loading, nanos now)
{
    loading->until = now + PAGE_QUIET;
    loading->limit = now + PAGE_LOADING_MAX;
}

void loading_navigate(struct loading *loading, nanos now)
{
    struct kept *shell = loading->store->shell;

    /* The page that is being left may send something as it goes. */
    loading_start(loading, now);
    loading->playing_until = 0;
    /* Each page view may read the shell anew, or what it sends would show earlier views. */
    for (size_t i = 0; shell && i < shell->item_count; i++)
        shell->items[i].given = false;
}

void loading_play(struct loading *loading, nanos now)
{
    loading->has_played = true;
    loading->playing_until = now + VIDEO_OPENING;
}

/* What is held. */

/* Whether a script that has had this answer needs a newer one. */
static bool is_spent(const struct loading *loading, const struct item *item)
{
    return item->given && (!item->kept->bytes || item->writes != loading->writes ||
                           part_forbids_reuse(item->part));
}

static struct item *find(struct loading *loading, const struct fetch *fetch, bool is_loading)
{
    const struct request *request = &fetch->request;

    /* Another site must not learn what has been read, nor get what took the reader's cookies. */
    if (fetch->is_foreign || (!request->is_get && !request->is_head))
        return NULL;
    if (is_loading || request->role != ROLE_SCRIPT)
        return releases_find(loading->store, request, true, !is_loading);
    /* Once the page has loaded, a script's other query is another question. */
    struct item *item = releases_find(loading->store, request, false, true);

    return item && !is_spent(loading, item) ? item : NULL;
}

bool loading_foresees(struct loading *loading, const struct fetch *fetch, nanos now)
{
    return now < loading->until && find(loading, fetch, true);
}

static void give(struct loading *loading, struct fetch *fetch, struct item *item)
{
    const struct kept *kept = item->kept;

    if (!kept->bytes || !item->part) {
        answer_refuse(fetch, kept->bytes ? REFUSAL_DROPPED : REFUSAL_EXPIRED);
        return;
    }
    /* A cookie from the shell is nobody's, and one from an older page could undo a login. */
    bool with_cookies = !item->given && !kept->is_restored && kept->bundle.chain_count &&
                        kept == TAILQ_FIRST(&loading->store->bundles);

    answer_resource(fetch, item->part, loading->policy, with_cookies);
    item->given = true;
    item->writes = loading->writes;
}

/* What is not. */

static bool is_player(const struct loading *loading, const struct request *request, nanos now)
{
    return request->role == ROLE_SCRIPT && request->is_get &&
           (now < loading->playing_until || (loading->has_played && request->is_media));
}

/* A frame or a script may be getting a page. That has a bundle's schedule in any case, and asking
 * for the bundle saves the exchanges of its resources. */
static void let_through(struct loading *loading, struct request *request)
{
    bool is_script = request->role == ROLE_SCRIPT;

    if (request->role == ROLE_FRAME || (is_script && request->is_get && !request->range.size))
        request->view = VIEW_PAGE;
    loading->writes += is_script && !request->is_get && !request->is_head;
}

/* A browser asks for an icon when its own cache says so, which may be at any time. Without the
 * shell, what a page asks for late may be part of it, and would show the page. */
static bool refuse_miss(struct fetch *fetch, bool is_loading, bool lacks_shell)
{
    if (fetch->request.is_icon)
        answer_refuse(fetch, REFUSAL_NO_ICON);
    else if (lacks_shell && !fetch->is_foreign)
        answer_refuse(fetch, REFUSAL_NO_SHELL);
    else if (is_loading)
        answer_refuse(fetch, REFUSAL_NOT_IN_BUNDLE);
    else
        return false;
    return true;
}

bool loading_answer(struct loading *loading, struct fetch *fetch, bool lacks_shell, nanos now)
{
    bool is_loading = now < loading->until;
    struct item *item = find(loading, fetch, is_loading);

    if (!item && is_player(loading, &fetch->request, now)) {
        fetch->request.role = ROLE_PLAYER;
        return false;
    }
    if (is_loading)
        loading->until = earlier(now + PAGE_QUIET, loading->limit);
    if (item) {
        give(loading, fetch, item);
        return true;
    }
    if (refuse_miss(fetch, is_loading, lacks_shell))
        return true;
    let_through(loading, &fetch->request);
    return false;
}
