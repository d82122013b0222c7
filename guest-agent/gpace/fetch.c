#include "gpace/fetch.h"

void fetch_free(struct fetch *fetch)
{
    request_free(&fetch->request);
    call_free(&fetch->call);
    free(fetch);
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
