#include "hypace/greeter.h"

#include "hypace/daemon.h"
#include "hypace/stamp.h"

#include <sys/prctl.h>

#define REPEAT_INTERVAL (20 * MILLISECOND)

struct handover {
    struct service *service;
    struct greeting greeting;
};

static void hand_over(struct worker *worker, void *argument)
{
    struct handover *handover = argument;

    (void)worker;
    service_greet(handover->service, &handover->greeting);
}

/* A client repeats its knock, and so can anyone who saw it. Repeats are answered at a bounded rate,
 * so that they cannot crowd out new clients or run up a bill. */
static bool may_repeat(nanos *clock, nanos stamp)
{
    if (*clock > stamp)
        return false;
    *clock = later(*clock, stamp - SECOND) + REPEAT_INTERVAL;
    return true;
}

static bool greet(struct daemon *daemon, const struct knock_note *note)
{
    const uint8_t *id = knock_key_id(note->datagram.data);
    uint64_t mark = load_le(id + KEY_ID_SIZE, sizeof mark);
    uint64_t *seen = &daemon->knocks_seen[mark % COUNT_OF(daemon->knocks_seen)];
    struct hosted *hosted;

    TAILQ_FOREACH (hosted, &daemon->services, link) {
        bool is_public = service_is_public_id(&hosted->service, id);
        const struct client_key *key =
            is_public ? &hosted->service.public_key : keyring_find(&hosted->keyring, id);
        nanos *repeat_clock = is_public ? &hosted->public_repeat_clock : &hosted->repeat_clock;
        struct handover handover = {.service = &hosted->service};

        if (!key)
            continue;
        if ((is_public && !stamp_is_valid(hosted->stamp_key, &note->datagram)) ||
            (*seen == mark && !may_repeat(repeat_clock, note->datagram.stamp)) ||
            !greeting_prepare(&handover.greeting, &hosted->service, key, &note->datagram,
                              note->again))
            return false;
        *seen = mark;
        worker_call(hosted->worker, hand_over, &handover);
        return true;
    }
    return false;
}

void *greeter_run(void *argument)
{
    struct daemon *daemon = argument;
    struct {
        struct knock_note note;
        uint8_t data[CELL_SIZE_MAX];
    } message;

    prctl(PR_SET_NAME, "hypace-greeter");
    while (recv(daemon->knocks[0], &message, sizeof message, 0) > 0) {
        message.note.datagram.data = message.data;
        pthread_mutex_lock(&daemon->lock);
        daemon->strangers += !greet(daemon, &message.note);
        pthread_mutex_unlock(&daemon->lock);
    }
    return NULL;
}
