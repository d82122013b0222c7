#include "reader/pages/pages.h"

#include "reader/pages/answer.h"
#include "reader/pages/policy.h"
#include "reader/pages/role.h"
#include "reader/token.h"

static const char *keys_of(const struct pages *pages)
{
    return pages->client->terms.query_keys;
}

/* A bundle can arrive before the terms that announce a site, and it then calls for the shell. */
static bool has_site(const struct pages *pages)
{
    return pages->client->terms.has_pages || pages->shell == SHELL_COMING;
}

static void hand_over(struct pages *pages, struct fetch *fetch)
{
    TAILQ_INSERT_TAIL(&pages->answered, fetch, link);
}

static void refuse(struct pages *pages, struct fetch *fetch, enum refusal refusal)
{
    answer_refuse(fetch, refusal);
    hand_over(pages, fetch);
}

static void start_loading(struct pages *pages, nanos now)
{
    pages->loading_until = now + PAGE_QUIET;
    pages->loading_limit = now + PAGE_LOADING_MAX;
}

/* Sending. */

/* False if it is too large, and has been refused. */
static bool send_as(struct pages *pages, struct fetch *fetch, enum view view, nanos now)
{
    struct request *request = &fetch->request;

    if (has_site(pages) &&
        request->size + TOKEN_FIELD_SIZE > client_room(pages->client, request->has_body)) {
        fetch->call.verdict = VERDICT_REQUEST_TOO_LARGE;
        hand_over(pages, fetch);
        return false;
    }
    request->view = view;
    video_ask(pages->clock, request, fetch->asker, now);
    *request = (struct request){0};
    fetch_free(fetch);
    return true;
}

/* The request has only the Host of `beside`, because the shell is the same for every reader. */
static void send_shell(struct pages *pages, const struct request *beside, nanos at)
{
    struct request request;

    request_init_bare(&request, beside);
    request.view = VIEW_SHELL;
    video_ask(pages->clock, &request, pages, at);
    pages->shell = SHELL_COMING;
}

static void navigate(struct pages *pages, struct fetch *fetch, nanos now)
{
    struct request beside;

    request_copy(&beside, &fetch->request);
    if (send_as(pages, fetch, VIEW_PAGE, now) &&
        (pages->shell == SHELL_NONE || pages->shell == SHELL_FAILED))
        send_shell(pages, &beside, now);
    request_free(&beside);
    /* The page that is being left may send something as it goes. */
    start_loading(pages, now);
    pages->playing_until = 0;
    /* Each page view may read the shell anew, or what it sends would show earlier views. */
    for (size_t i = 0; pages->store.shell && i < pages->store.shell->item_count; i++)
        pages->store.shell->items[i].given = false;
}

/* A page's own requests. */

static struct item *find(struct pages *pages, const struct fetch *fetch, bool is_loading)
{
    const struct request *request = &fetch->request;
    const char *target = (const char *)request->message + request->target.at;

    /* Another site must not learn what has been read, nor get what took the reader's cookies. */
    if (fetch->is_foreign || (!request->is_get && !request->is_head))
        return NULL;
    /* Once the page has loaded, a script's other query is another question. */
    return store_find(&pages->store, lookup_of(target, request->target.size, keys_of(pages)),
                      is_loading || request->role != ROLE_SCRIPT);
}

/* Whether a script that has had this answer needs a newer one. */
static bool is_spent(const struct pages *pages, const struct item *item)
{
    return item->given &&
           (!item->kept->bytes || item->writes != pages->writes || part_forbids_reuse(item->part));
}

static void give_item(struct pages *pages, struct fetch *fetch, struct item *item)
{
    const struct kept *kept = item->kept;

    if (!kept->bytes || !item->part) {
        refuse(pages, fetch, kept->bytes ? REFUSAL_DROPPED : REFUSAL_EXPIRED);
        return;
    }
    /* A cookie from the shell is nobody's, and one from an older page could undo a login. */
    bool with_cookies =
        !item->given && kept->bundle.chain_count && kept == TAILQ_FIRST(&pages->store.bundles);

    answer_resource(fetch, item->part, &pages->policy, with_cookies);
    item->given = true;
    item->writes = pages->writes;
    hand_over(pages, fetch);
}

/* A frame or a script may be getting a page. That has a bundle's schedule in any case, and asking
 * for the bundle saves the exchanges of its resources. */
static void send_miss(struct pages *pages, struct fetch *fetch, nanos now)
{
    const struct request *request = &fetch->request;
    bool is_script = request->role == ROLE_SCRIPT;
    bool may_be_page =
        request->role == ROLE_FRAME || (is_script && request->is_get && !request->range.size);

    pages->writes += is_script && !request->is_get && !request->is_head;
    send_as(pages, fetch, may_be_page ? VIEW_PAGE : VIEW_FILE, now);
}

static void settle_miss(struct pages *pages, struct fetch *fetch, bool is_loading, nanos now)
{
    struct request *request = &fetch->request;

    if (request->role == ROLE_SCRIPT && request->is_get &&
        (now < pages->playing_until || (pages->has_played && request->is_media))) {
        request->role = ROLE_PLAYER;
        send_as(pages, fetch, VIEW_FILE, now);
    } else if (request->is_icon) {
        /* A browser asks for an icon when its own cache says so, which may be at any time. */
        refuse(pages, fetch, REFUSAL_NO_ICON);
    } else if (pages->shell == SHELL_FAILED || (pages->shell == SHELL_NONE && !fetch->is_foreign)) {
        refuse(pages, fetch, REFUSAL_NO_SHELL);
    } else if (is_loading) {
        refuse(pages, fetch, REFUSAL_NOT_IN_BUNDLE);
    } else {
        send_miss(pages, fetch, now);
    }
}

static void settle(struct pages *pages, struct fetch *fetch, nanos now)
{
    bool is_loading = now < pages->loading_until;
    struct item *item = find(pages, fetch, is_loading);

    if (is_loading)
        pages->loading_until = earlier(now + PAGE_QUIET, pages->loading_limit);
    if (item && (is_loading || fetch->request.role != ROLE_SCRIPT || !is_spent(pages, item)))
        give_item(pages, fetch, item);
    else
        settle_miss(pages, fetch, is_loading, now);
}

/* Pages. */

static void give_chain(struct pages *pages, struct fetch *fetch, struct kept *kept, size_t part,
                       nanos now)
{
    const struct request *request = &fetch->request;
    unsigned status = answer_page(fetch, &kept->bundle.parts[part], &pages->policy);

    kept->sequel = (struct sequel){
        .part = part + 1,
        .role = request->role,
        .is_get = request->is_get || status < HTTP_STATUS_TEMPORARY_REDIRECT,
        .until = status && part + 1 < kept->bundle.chain_count ? now + PAGE_SEQUEL : 0,
    };
}

static bool is_bundle(const struct call *call)
{
    return call->verdict == VERDICT_OK && bundle_begins(call->body, call->body_size);
}

static struct kept *keep(struct pages *pages, const struct call *call)
{
    struct kept *kept = store_add(&pages->store, call->body, call->body_size, keys_of(pages));

    if (kept)
        policy_write(&pages->policy, &kept->bundle);
    return kept;
}

static void give_page(struct pages *pages, struct fetch *fetch, nanos now)
{
    struct kept *kept = is_bundle(&fetch->call) ? keep(pages, &fetch->call) : NULL;

    if (kept && kept->bundle.chain_count)
        give_chain(pages, fetch, kept, 0, now);
    else if (is_bundle(&fetch->call))
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
    else if (has_site(pages))
        answer_mark_plain(fetch, &pages->policy);
    if (fetch->request.role != ROLE_SCRIPT)
        start_loading(pages, now);
    hand_over(pages, fetch);
}

static bool calls_for_shell(const struct pages *pages, const struct fetch *fetch)
{
    struct bundle bundle;

    if (fetch == pages->refreshed_for || pages->shell == SHELL_FAILED || !is_bundle(&fetch->call) ||
        !bundle_read(&bundle, fetch->call.body, fetch->call.body_size))
        return false;
    uint64_t digest = bundle.shell_digest;

    bundle_free(&bundle);
    return pages->shell == SHELL_NONE ||
           (digest && digest != pages->store.shell->bundle.shell_digest);
}

/* A page that was given before its shell would fill the browser's connections with requests that
 * wait. The work on it would also delay the acknowledgements of the shell's cells. */
static void serve_waiting(struct pages *pages, nanos now)
{
    struct fetch *fetch;

    while (pages->shell != SHELL_COMING && (fetch = TAILQ_FIRST(&pages->arrived))) {
        if (calls_for_shell(pages, fetch)) {
            send_shell(pages, &fetch->request, now + SHELL_DELAY);
            pages->refreshed_for = fetch;
        } else {
            give_page(pages, fetches_take_first(&pages->arrived), now);
            pages->refreshed_for = NULL;
        }
    }
    while (pages->shell != SHELL_COMING && (fetch = fetches_take_first(&pages->asking)))
        settle(pages, fetch, now);
}

static void take_shell(struct pages *pages, struct fetch *fetch, nanos now)
{
    struct kept *kept = is_bundle(&fetch->call) ? keep(pages, &fetch->call) : NULL;

    if (kept)
        pages->store.shell = kept;
    pages->shell = kept ? SHELL_HELD : SHELL_FAILED;
    start_loading(pages, now);
    fetch_free(fetch);
}

static void take_arrived(struct pages *pages, struct fetch *fetch, nanos now)
{
    const struct request *request = &fetch->request;
    bool is_piece = fetch->rest || fetch->verbatim;

    if (request->view == VIEW_SHELL) {
        take_shell(pages, fetch, now);
    } else if (request->view == VIEW_PAGE && !is_piece) {
        TAILQ_INSERT_TAIL(&pages->arrived, fetch, link);
    } else {
        if (has_site(pages) && !is_piece && request->role != ROLE_TOOL &&
            request->role != ROLE_PLAYER)
            answer_mark_plain(fetch, &pages->policy);
        hand_over(pages, fetch);
    }
    serve_waiting(pages, now);
}

struct fetch *pages_take_answer(struct pages *pages, nanos now)
{
    for (struct fetch *fetch; (fetch = video_take_answer(pages->clock));)
        take_arrived(pages, fetch, now);
    return fetches_take_first(&pages->answered);
}

/* Askers. */

/* What the request's fields leave open is decided by what has been asked before. */
static void decide_role(struct pages *pages, struct fetch *fetch, bool may_be_frame, nanos now)
{
    struct request *request = &fetch->request;

    if (request->role == ROLE_SCRIPT && !request->has_body &&
        (request->manifest || video_expects(pages->clock, request)))
        request->role = ROLE_PLAYER;
    if (may_be_frame && now < pages->loading_until &&
        !store_find_sequel(&pages->store, request, keys_of(pages), now) && find(pages, fetch, true))
        request->role = ROLE_FRAME;
    if (request->role == ROLE_PLAYER && request->manifest) {
        pages->has_played = true;
        pages->playing_until = now + VIDEO_OPENING;
    }
}

static void route(struct pages *pages, struct fetch *fetch, nanos now)
{
    enum role role = fetch->request.role;
    struct kept *kept = store_find_sequel(&pages->store, &fetch->request, keys_of(pages), now);

    if (kept) {
        give_chain(pages, fetch, kept, kept->sequel.part, now);
        if (role != ROLE_SCRIPT)
            start_loading(pages, now);
        hand_over(pages, fetch);
    } else if (role == ROLE_NAVIGATION) {
        navigate(pages, fetch, now);
    } else if (role == ROLE_UNASKED) {
        refuse(pages, fetch, REFUSAL_UNASKED);
    } else if (role == ROLE_TOOL || role == ROLE_DOWNLOAD || role == ROLE_PLAYER) {
        send_as(pages, fetch, VIEW_FILE, now);
    } else {
        TAILQ_INSERT_TAIL(&pages->asking, fetch, link);
        serve_waiting(pages, now);
    }
}

void pages_ask(struct pages *pages, const struct http *parsed, const uint8_t *message, void *asker,
               nanos now)
{
    struct purpose purpose = purpose_of(parsed, message);
    struct fetch *fetch = NEW(struct fetch);
    struct request *request = &fetch->request;

    request_init(request, parsed, message);
    fetch->asker = asker;
    fetch->is_foreign = purpose.is_foreign;
    request->role = purpose.role;
    decide_role(pages, fetch, purpose.may_be_frame, now);
    if (has_site(pages))
        route(pages, fetch, now);
    else
        send_as(pages, fetch, request->role == ROLE_NAVIGATION ? VIEW_PAGE : VIEW_FILE, now);
}

void pages_init(struct pages *pages, const struct client *client, struct video_clock *clock)
{
    *pages = (struct pages){.client = client, .clock = clock};
    store_init(&pages->store);
    policy_write(&pages->policy, &(struct bundle){0});
    TAILQ_INIT(&pages->arrived);
    TAILQ_INIT(&pages->asking);
    TAILQ_INIT(&pages->answered);
}

void pages_free(struct pages *pages)
{
    fetches_free(&pages->arrived);
    fetches_free(&pages->asking);
    fetches_free(&pages->answered);
    store_free(&pages->store);
    buffer_free(&pages->policy);
}
