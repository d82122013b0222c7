#include "serve/answer.h"

#include "serve/bytes.h"

struct answer *answer_new(const struct upstream *upstream, const struct event *event)
{
    struct answer *answer = NEW(struct answer);

    upstream_name_site(upstream, &answer->request.site, event->origins);
    answer->request.site.release = event->release;
    answer->is_http = forward_read(&answer->request, event->data, event->size, event->label);
    return answer;
}

static void refuse(struct answer *answer, llhttp_status_t status, const char *code,
                   const char *text)
{
    http_refusal(&answer->outlet->response, status, code, text, answer->request.is_head);
    answer->outlet->complete = true;
}

/* The first response is not one to bundle, so it is streamed from where the assembly stopped. */
static void take_over(struct answer *answer)
{
    answer->errand = assembly_release(answer->assembly, &answer->outlet->response);
    answer->errand->listener = answer->assembly->listener;
    assembly_free(answer->assembly);
    answer->assembly = NULL;
}

static uint64_t shell_digest(const struct answer *answer)
{
    return answer->order.ended ? answer->order.digest
                               : shells_digest(answer->shells, &answer->recipe);
}

static void write_bundle(struct answer *answer)
{
    const struct assembly *assembly = answer->assembly;
    struct outlet *outlet = answer->outlet;
    bool is_page = answer->request.view == VIEW_PAGE;

    outlet->sid = assembly->sid;
    outlet->failure = assembly->failure;
    if (!outlet->failure &&
        !contents_write(&outlet->response, &assembly->contents, is_page ? &answer->recipe : NULL,
                        is_page ? shell_digest(answer) : 0, answer->recipe.room))
        outlet->failure = VERDICT_GUEST_FAILED;
    outlet->complete = true;
}

static void collect(struct answer *answer)
{
    struct outlet *outlet = answer->outlet;

    if (answer->assembly && answer->assembly->state == ASSEMBLY_PLAIN)
        take_over(answer);
    if (answer->errand) {
        outlet->sid = answer->errand->sid;
        outlet->failure = answer->errand->failure;
        outlet->complete = answer->errand->ended;
    } else if (answer->assembly) {
        if (answer->assembly->state == ASSEMBLY_ENDED && !answer->order.waiting)
            write_bundle(answer);
    } else if (answer->order.ended) {
        outlet->failure = answer->order.failure;
        outlet->complete = true;
    }
}

static void changed(void *owner)
{
    struct answer *answer = owner;

    collect(answer);
    answer->listener.changed(answer->listener.owner);
}

static void follow_recipe(struct answer *answer, const struct event *event)
{
    struct forward *request = &answer->request;
    struct listener listener = {changed, answer};

    recipe_read(&answer->recipe, event->recipe, event->origins, event->room);
    answer->recipe.release = event->release;
    if (request->is_head)
        request->view = VIEW_FILE;
    if (request->view != VIEW_FILE)
        shells_refresh(answer->shells, &answer->recipe);
    if (request->view == VIEW_SHELL) {
        answer->order = (struct shell_order){&answer->recipe, &answer->outlet->response, listener};
        shells_order(answer->shells, &answer->order);
        return;
    }
    /* Without the digest, a reader would show this page with the shell of an earlier release. */
    if (request->view == VIEW_PAGE && event->release) {
        answer->order = (struct shell_order){&answer->recipe, NULL, listener};
        shells_order(answer->shells, &answer->order);
    }
    answer->assembly =
        assembly_start(answer->shells->workshop, event->client, request, &answer->recipe, listener);
}

void answer_start(struct answer *answer, struct shells *shells, const struct event *event,
                  struct outlet *outlet, struct listener listener)
{
    answer->shells = shells;
    answer->outlet = outlet;
    answer->listener = listener;
    if (!answer->is_http)
        refuse(answer, HTTP_STATUS_BAD_REQUEST, "not-http",
               "This is not one well-formed HTTP/1 request, so the server has not seen it.");
    else if (!event->recipe)
        answer->errand = errand_start(shells->workshop->upstream, event->client, &answer->request,
                                      &outlet->response, (struct listener){changed, answer});
    else if (answer->request.view == VIEW_UNSTATED)
        refuse(answer, HTTP_STATUS_UPGRADE_REQUIRED, "old-client",
               "This site hides whole pages, which your gpace cannot read. Update gpace.");
    else
        follow_recipe(answer, event);
    collect(answer);
}

void answer_pause(struct answer *answer, bool paused)
{
    if (answer->errand)
        errand_pause(answer->errand, paused);
}

uint64_t answer_stated_length(const struct answer *answer)
{
    return answer->errand ? answer->errand->response.stated_length : 0;
}

void answer_free(struct answer *answer)
{
    if (!answer)
        return;
    errand_free(answer->errand);
    assembly_free(answer->assembly);
    shell_order_cancel(&answer->order);
    recipe_free(&answer->recipe);
    forward_free(&answer->request);
    free(answer);
}
