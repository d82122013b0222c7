#include "reader/fetch.h"

#include "reader/video/stitch.h"

static void release(struct fetch *fetch)
{
    if (fetch->borrowers--)
        return;
    request_free(&fetch->request);
    call_free(&fetch->call);
    buffer_free(&fetch->composed);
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
    if (fetch->call.body_size)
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
