#include "reader/fetch.h"

struct stitch *stitch_new(const struct request *request, struct layout *layout)
{
    struct stitch *stitch = NEW(struct stitch);

    stitch->asked = *request;
    stitch->layout = layout_hold(layout);
    stitch->at = request_bytes(request).first;
    return stitch;
}

void stitch_free(struct stitch *stitch)
{
    if (!stitch)
        return;
    request_free(&stitch->asked);
    layout_release(stitch->layout);
    buffer_free(&stitch->unsent);
    buffer_free(&stitch->trailer);
    free(stitch);
}

static void release(struct fetch *fetch)
{
    if (fetch->borrowers--)
        return;
    request_free(&fetch->request);
    call_free(&fetch->call);
    buffer_free(&fetch->composed);
    buffer_free(&fetch->head);
    stitch_free(fetch->rest);
    free(fetch);
}

void fetch_free(struct fetch *fetch)
{
    struct fetch *lender = fetch->lender;

    fetch->lender = NULL;
    release(fetch);
    if (lender)
        release(lender);
}

void fetch_read_head(const struct fetch *fetch, struct http *response, bool answers_head)
{
    http_init(response, HTTP_RESPONSE);
    response->answers_head = answers_head;
    if (fetch->head.size)
        http_feed(response, buffer_data(&fetch->head), fetch->head.size);
    else if (fetch->call.body_size)
        http_feed(response, fetch->call.body, MIN(fetch->call.body_size, HTTP_HEAD_MAX));
}

void fetch_borrow(struct fetch *fetch, struct fetch *lender)
{
    fetch->lender = lender;
    lender->borrowers++;
    fetch->call.verdict = lender->call.verdict;
    fetch->call.body = lender->call.body;
    fetch->call.body_size = lender->call.body_size;
    fetch->call.period_us = lender->call.period_us;
    fetch->refused = lender->refused;
}

void fetch_answer_with(struct fetch *fetch, const struct buffer *response)
{
    buffer_free(&fetch->composed);
    fetch->composed = *response;
    fetch->call.verdict = VERDICT_OK;
    fetch->call.body = response->size ? buffer_data(response) : (const uint8_t *)"";
    fetch->call.body_size = response->size;
}

void fetch_cut_off(struct fetch *fetch)
{
    fetch_answer_with(fetch, &(struct buffer){0});
    fetch->verbatim = true;
    stitch_free(fetch->rest);
    fetch->rest = NULL;
}

struct fetch *fetches_take_first(struct fetch_list *list)
{
    struct fetch *fetch = TAILQ_FIRST(list);

    if (fetch)
        TAILQ_REMOVE(list, fetch, link);
    return fetch;
}

void fetches_free(struct fetch_list *list)
{
    for (struct fetch *fetch; (fetch = fetches_take_first(list));)
        fetch_free(fetch);
}

bool fetch_is_empty(const struct fetch *fetch)
{
    return !fetch->request.size || (fetch->call.verdict == VERDICT_OK && !fetch->call.body_size);
}
