#include "connect/lookup.h"

#include "connect/background.h"
#include "connect/endpoints.h"
#include "tunnel/base.h"

#include <stdatomic.h>

struct lookup {
    atomic_int users; /* its thread and its owner; the last to leave frees it */
    char *endpoint;
    unsigned choice;
    bool found;
    struct address address;
    struct error error;
};

static void *resolve(void *argument)
{
    struct lookup *lookup = argument;

    lookup->found =
        endpoints_resolve(&lookup->address, lookup->endpoint, lookup->choice, &lookup->error);
    lookup_drop(&lookup);
    return NULL;
}

struct lookup *lookup_start(const char *endpoint, unsigned choice)
{
    struct lookup *lookup = NEW(struct lookup);

    lookup->users = 2;
    lookup->endpoint = must(strdup(endpoint));
    lookup->choice = choice;
    pthread_detach(background_start(resolve, lookup));
    return lookup;
}

bool lookup_is_done(const struct lookup *lookup)
{
    return lookup->users == 1;
}

bool lookup_result(const struct lookup *lookup, struct address *address, struct error *error)
{
    *address = lookup->address;
    *error = lookup->error;
    return lookup->found;
}

void lookup_drop(struct lookup **lookup)
{
    struct lookup *dropped = *lookup;

    *lookup = NULL;
    if (!dropped || --dropped->users)
        return;
    free(dropped->endpoint);
    free(dropped);
}
