#include "tunnel/server.h"

#include "tunnel/caller.h"

void server_init(struct server *server, uint8_t thread, nanos epoch, nanos input_delay)
{
    *server = (struct server){
        .thread = thread,
        .epoch = epoch,
        .input_delay = input_delay,
    };
    TAILQ_INIT(&server->services);
}

void server_free(struct server *server)
{
    table_free(&server->callers);
}

enum reception server_receive(struct server *server, const struct datagram *datagram)
{
    struct header header;

    if (!header_read(&header, datagram->data, datagram->size)) {
        server->refused++;
        return RECEPTION_DONE;
    }
    struct entry *entry = table_find(&server->callers, header.index);
    struct caller *caller = entry ? CONTAINER_OF(entry, struct caller, entry) : NULL;

    if (header.type == TYPE_KNOCK) {
        bool held =
            caller && memcmp(caller->key.id, knock_key_id(datagram->data), KEY_ID_SIZE) == 0;

        return held ? RECEPTION_KNOCK_AGAIN : RECEPTION_KNOCK;
    }
    if (!caller ||
        !caller_receive(caller, &header, datagram, server_effect(server, datagram->stamp)))
        server->refused++;
    return RECEPTION_DONE;
}

nanos server_deadline(const struct server *server)
{
    const struct service *service;
    nanos deadline = NEVER;

    TAILQ_FOREACH (service, &server->services, link)
        deadline = earlier(deadline, service_deadline(service));
    return deadline;
}

static size_t lone_cell_cost(uint32_t cell_size)
{
    return datagram_cost(cell_size) + (size_t)TRAIN_COST_CELLS * CELL_SIZE_DEFAULT;
}

uint64_t server_reservable(size_t batch_cells, nanos epoch)
{
    return batch_cells * (uint64_t)SECOND / (uint64_t)epoch / (1 + TRAIN_COST_CELLS);
}

uint64_t settings_reserve(const struct settings *settings)
{
    return settings->share * lone_cell_cost(settings->cell_size) /
           lone_cell_cost(CELL_SIZE_DEFAULT);
}

static bool fill_once(struct service *service, struct batch *batch)
{
    size_t before = batch->used;

    if (batch_full(batch) || service_deadline(service) > batch->release)
        return false;
    service_fill(service, batch);
    service->in_batch |= batch->used > before;
    return true;
}

/* A share is earned evenly and cannot be saved up, so the shares of one epoch fit one batch. */
static void fill_share(struct service *service, struct batch *batch)
{
    nanos interval = later(SECOND / service->settings.share, 1);
    nanos earned_from = later(service->share_clock, batch->release - service->server->epoch + 1);

    if (earned_from > batch->release || service_deadline(service) > batch->release)
        return;
    nanos cells = (batch->release - earned_from) / interval + 1;

    service->share_clock = earned_from + cells * interval;
    batch->limit = MIN(batch->capacity,
                       batch->cost + (size_t)cells * lone_cell_cost(service->settings.cell_size));
    while (fill_once(service, batch))
        continue;
}

void server_fill(struct server *server, struct batch *batch)
{
    size_t spare_limit = batch->limit;
    struct service *service;

    TAILQ_FOREACH (service, &server->services, link) {
        service->in_batch = false;
        fill_share(service, batch);
    }
    batch->limit = spare_limit;
    for (bool wanted = true; wanted;) {
        wanted = false;
        TAILQ_FOREACH (service, &server->services, link)
            wanted |= fill_once(service, batch);
    }
    /* After a full batch the services rotate, so that another one is served first next time. */
    service = TAILQ_FIRST(&server->services);
    while (batch_full(batch) && service) {
        TAILQ_REMOVE(&server->services, service, link);
        TAILQ_INSERT_TAIL(&server->services, service, link);
        service = service->in_batch ? NULL : TAILQ_FIRST(&server->services);
    }
}

void server_note_late(struct server *server)
{
    struct service *service;

    TAILQ_FOREACH (service, &server->services, link)
        service->meter.late_batches += service->in_batch;
}
