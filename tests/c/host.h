/* What the daemon does around the core, for tests that have no daemon. */
#pragma once

#include "check.h"
#include "tunnel/server.h"

/* Takes a datagram, and answers it at once if it is a knock with `key`. */
static inline void host_receive(struct service *service, const struct client_key *key,
                                const struct datagram *datagram)
{
    enum reception reception = server_receive(service->server, datagram);
    struct greeting greeting;

    if (reception != RECEPTION_DONE &&
        greeting_prepare(&greeting, service, key, datagram, reception == RECEPTION_KNOCK_AGAIN))
        service_greet(service, &greeting);
}

static inline bool admission_is_empty(const struct admission *admission)
{
    return !admission->held && !admission->seat_taken && !admission->waiting &&
           !admission->holders.count &&
           memcmp(&admission->has, &(struct holdings){0}, sizeof admission->has) == 0;
}

static inline bool service_is_empty(const struct service *service)
{
    return admission_is_empty(&service->admission) &&
           admission_is_empty(&service->public_admission) && !service->turns.count &&
           !service->rota.groups.count;
}

/* Frees a service, its database and its server. */
static inline void host_close(struct service *service)
{
    service_free(service);
    CHECK(service_is_empty(service));
    schedule_db_free(&service->db);
    server_free(service->server);
}
