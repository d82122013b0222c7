#include "serve/outlet.h"

void outlets_init(struct outlets *outlets, struct port *port)
{
    outlets->port = port;
    TAILQ_INIT(&outlets->stalled);
}

struct outlet *outlets_next(struct outlets *outlets)
{
    struct outlet *first = TAILQ_FIRST(&outlets->stalled);

    return first && port_room(outlets->port, RECORD_MAX) >= RECORD_MAX ? first : NULL;
}

static void leave_queue(struct outlets *outlets, struct outlet *outlet)
{
    if (outlet->stalled)
        TAILQ_REMOVE(&outlets->stalled, outlet, link);
    outlet->stalled = false;
}

/* Returns whether all that there is so far has been sent. */
static bool send_some(struct port *port, struct outlet *outlet)
{
    const struct buffer *response = &outlet->response;
    size_t unsent = response->size - outlet->sent;

    if (!unsent && !outlet->complete)
        return true;
    if (!outlet->begun && outlet->sid && !port_name_sid(port, outlet->id, outlet->sid))
        return false;
    outlet->begun = true;
    if (outlet->failure)
        outlet->closed = port_fail(port, outlet->id, (uint8_t)outlet->failure);
    else
        outlet->sent +=
            port_respond(port, outlet->id, unsent ? buffer_data(response) + outlet->sent : NULL,
                         unsent, outlet->complete, &outlet->closed);
    return outlet->complete ? outlet->closed : outlet->sent == response->size;
}

void outlet_flush(struct outlets *outlets, struct outlet *outlet)
{
    const struct outlet *first = TAILQ_FIRST(&outlets->stalled);
    /* A response that has begun goes after those that are waiting for room. */
    bool has_turn = !outlet->begun || !first || first == outlet;

    if (outlet->closed || (outlet->stalled && !has_turn))
        return;
    leave_queue(outlets, outlet);
    outlet->stalled = !has_turn || !send_some(outlets->port, outlet);
    if (outlet->stalled)
        TAILQ_INSERT_TAIL(&outlets->stalled, outlet, link);
}

void outlet_rewind(struct outlets *outlets, struct outlet *outlet)
{
    leave_queue(outlets, outlet);
    outlet->sent = 0;
    outlet->begun = outlet->closed = false;
}
