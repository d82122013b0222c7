#include "reader/pages/pages.h"

#include "reader/pages/answer.h"
#include "reader/pages/policy.h"
#include "reader/pages/releases.h"
#include "reader/pages/role.h"
#include "reader/token.h"

/* A bundle can arrive before the terms that announce a site, and it then calls for the shell. */
static bool has_site(const struct pages *pages)
{
    return pages->client->terms.has_pages || pages->shell == SHELL_COMING;
}

static void hand_over(struct pages *pages, struct fetch *fetch)
{
    TAILQ_INSERT_TAIL(&pages->answered, fetch, link);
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
    loading_navigate(&pages->loading, now);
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

static struct kept *keep(struct pages *pages, const uint8_t *data, size_t size)
{
    struct kept *kept = store_add(&pages->store, data, size);

    if (kept)
        policy_write(&pages->policy, &kept->bundle);
    return kept;
}

static struct kept *keep_arrived(struct pages *pages, const struct fetch *fetch)
{
    const struct call *call = &fetch->call;
    struct kept *kept = is_bundle(call) ? keep(pages, call->body, call->body_size) : NULL;

    if (kept && pages->note_bundle)
        pages->note_bundle(fetch->request.view == VIEW_SHELL ? NULL : fetch->asker, kept);
    return kept;
}

bool pages_restore(struct pages *pages, const uint8_t *data, size_t size)
{
    struct kept *kept = keep(pages, data, size);

    if (!kept)
        return false;
    kept->is_restored = true;
    if (!kept->bundle.chain_count) {
        pages->store.shell = kept;
        pages->shell = SHELL_HELD;
    }
    return true;
}

static void give_page(struct pages *pages, struct fetch *fetch, nanos now)
{
    struct kept *kept = keep_arrived(pages, fetch);

    if (kept && kept->bundle.chain_count)
        give_chain(pages, fetch, kept, 0, now);
    else if (is_bundle(&fetch->call))
        answer_refuse(fetch, REFUSAL_BAD_BUNDLE);
    else if (has_site(pages))
        answer_mark_plain(fetch, &pages->policy);
    if (fetch->request.role != ROLE_SCRIPT)
        loading_start(&pages->loading, now);
    hand_over(pages, fetch);
}

/* What to try next, so that a page is given with the shell that it was built for. If a shell that
 * came after the page does not fit it, the page is the older of the two. */
static enum remedy next_remedy(const struct pages *pages, const struct fetch *fetch)
{
    struct bundle bundle;

    if (pages->remedy == REMEDY_BOTH || pages->shell == SHELL_FAILED || !is_bundle(&fetch->call) ||
        !bundle_read(&bundle, fetch->call.body, fetch->call.body_size))
        return REMEDY_NONE;
    uint64_t digest = bundle.shell_digest;

    bundle_free(&bundle);
    if (pages->shell == SHELL_HELD &&
        (!digest || shell_of(digest) == shell_of(pages->store.shell->digest)))
        return REMEDY_NONE;
    if (pages->remedy == REMEDY_NONE)
        return REMEDY_SHELL;
    return release_of(digest) ? REMEDY_BOTH : REMEDY_NONE;
}

static void apply_remedy(struct pages *pages, const struct fetch *fetch, nanos at)
{
    if (pages->remedy == REMEDY_BOTH) {
        struct request again;

        request_copy(&again, &fetch->request);
        again.is_repeat = true;
        video_ask(pages->clock, &again, pages, at);
        pages->awaits_repeat = true;
    }
    send_shell(pages, &fetch->request, at);
}

/* The first answer stays if the second is no bundle, as a stand-in's never is. */
static void take_repeat(struct pages *pages, struct fetch *fetch)
{
    pages->awaits_repeat = false;
    if (!is_bundle(&fetch->call) || fetch->rest || fetch->verbatim) {
        fetch_free(fetch);
        return;
    }
    struct fetch *first = fetches_take_first(&pages->arrived);

    fetch->asker = first->asker;
    fetch_free(first);
    TAILQ_INSERT_HEAD(&pages->arrived, fetch, link);
}

/* A page that was given before its shell would fill the browser's connections with requests that
 * wait. The work on it would also delay the acknowledgements of the shell's cells. */
static bool may_serve(const struct pages *pages)
{
    return pages->shell != SHELL_COMING && !pages->awaits_repeat &&
           client_knows_terms(pages->client);
}

static void serve_waiting(struct pages *pages, nanos now)
{
    struct fetch *fetch;

    while (may_serve(pages) && (fetch = TAILQ_FIRST(&pages->arrived))) {
        pages->remedy = next_remedy(pages, fetch);
        if (pages->remedy == REMEDY_NONE)
            give_page(pages, fetches_take_first(&pages->arrived), now);
        else
            apply_remedy(pages, fetch, now + SHELL_DELAY);
    }
    while (may_serve(pages) && (fetch = fetches_take_first(&pages->asking)))
        if (loading_answer(&pages->loading, fetch, pages->shell != SHELL_HELD, now))
            hand_over(pages, fetch);
        else
            send_as(pages, fetch, fetch->request.view, now);
}

static void take_shell(struct pages *pages, struct fetch *fetch, nanos now)
{
    struct kept *kept = keep_arrived(pages, fetch);

    if (kept)
        pages->store.shell = kept;
    pages->shell = kept ? SHELL_HELD : SHELL_FAILED;
    loading_start(&pages->loading, now);
    fetch_free(fetch);
}

static void take_arrived(struct pages *pages, struct fetch *fetch, nanos now)
{
    const struct request *request = &fetch->request;
    bool is_piece = fetch->rest || fetch->verbatim;

    if (request->view == VIEW_SHELL) {
        take_shell(pages, fetch, now);
    } else if (fetch->asker == pages) {
        take_repeat(pages, fetch);
    } else if (request->view == VIEW_PAGE && !is_piece) {
        TAILQ_INSERT_TAIL(&pages->arrived, fetch, link);
    } else {
        if (has_site(pages) && !is_piece && request->role != ROLE_TOOL &&
            request->role != ROLE_PLAYER)
            answer_mark_plain(fetch, &pages->policy);
        hand_over(pages, fetch);
    }
}

struct fetch *pages_take_answer(struct pages *pages, nanos now)
{
    for (struct fetch *fetch; (fetch = video_take_answer(pages->clock));)
        take_arrived(pages, fetch, now);
    serve_waiting(pages, now);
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
    if (may_be_frame && !store_find_sequel(&pages->store, request, now) &&
        loading_foresees(&pages->loading, fetch, now))
        request->role = ROLE_FRAME;
    if (request->role == ROLE_PLAYER && request->manifest)
        loading_play(&pages->loading, now);
}

static void route(struct pages *pages, struct fetch *fetch, nanos now)
{
    enum role role = fetch->request.role;
    struct kept *kept = store_find_sequel(&pages->store, &fetch->request, now);

    if (kept) {
        give_chain(pages, fetch, kept, kept->sequel.part, now);
        if (role != ROLE_SCRIPT)
            loading_start(&pages->loading, now);
        hand_over(pages, fetch);
    } else if (role == ROLE_NAVIGATION) {
        navigate(pages, fetch, now);
    } else if (role == ROLE_UNASKED) {
        answer_refuse(fetch, REFUSAL_UNASKED);
        hand_over(pages, fetch);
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
    pages->loading = (struct loading){.store = &pages->store, .policy = &pages->policy};
    store_init(&pages->store, client->terms.query_keys);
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
