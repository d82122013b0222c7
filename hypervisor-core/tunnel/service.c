#include "tunnel/server.h"

#include "tunnel/caller.h"

enum {
    GREETINGS_MAX = 1024,
};

void service_init(struct service *service, struct server *server, const struct settings *settings,
                  nanos now)
{
    uint8_t secret[KEY_SIZE];

    *service = (struct service){
        .server = server,
        .settings = *settings,
        .born = now,
        .greetings = FIFO_OF(struct greeting),
        .endings = FIFO_OF(struct ending),
    };
    TAILQ_INIT(&service->pending);
    TAILQ_INIT(&service->live);
    admission_init(&service->admission, 0);
    admission_init(&service->public_admission, 0);
    admission_share(&service->admission, &service->public_admission, settings->memory_mb * MIB);
    TAILQ_INIT(&service->unnamed);
    TAILQ_INIT(&service->to_hand);
    TAILQ_INIT(&service->to_pad);
    random_bytes(secret, sizeof secret);
    identity_init(&service->identity, secret);
    secret_wipe(secret, sizeof secret);
    /* A guest that outlives its HyPace must not mistake an old exchange for a new one. */
    random_bytes(&service->next_id, sizeof service->next_id);
    service->next_id >>= 2;
    TAILQ_INSERT_TAIL(&server->services, service, link);
}

static void end_callers(struct service *service, bool public, const struct keyring *spared)
{
    struct caller_list *lists[] = {&service->pending, &service->live};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (struct caller *caller = TAILQ_FIRST(lists[i]), *next; caller; caller = next) {
            next = TAILQ_NEXT(caller, link);
            if (caller->is_public == public && !(spared && keyring_holds(spared, &caller->key)))
                caller_end(caller);
        }
    }
}

static void end_all_callers(struct service *service)
{
    end_callers(service, false, NULL);
    end_callers(service, true, NULL);
}

void service_revoke(struct service *service, const struct keyring *keyring, nanos now)
{
    end_callers(service, false, keyring);
    exchanges_admit(service, now);
}

void service_set_public(struct service *service, const struct client_key *key, nanos now)
{
    service->is_public = key != NULL;
    service->public_key = key ? *key : (struct client_key){0};
    end_callers(service, true, NULL);
    exchanges_admit(service, now);
}

bool service_is_public_id(const struct service *service, const uint8_t id[KEY_ID_SIZE])
{
    return service->is_public && memcmp(id, service->public_key.id, KEY_ID_SIZE) == 0;
}

void service_free(struct service *service)
{
    end_all_callers(service);
    for (; service->greetings.count; fifo_pop(&service->greetings))
        free(((struct greeting *)fifo_at(&service->greetings, 0))->welcome);
    fifo_clear(&service->greetings);
    fifo_clear(&service->endings);
    timers_free(&service->turns);
    timers_free(&service->rota.groups);
    table_free(&service->exchanges);
    admission_free(&service->admission);
    admission_free(&service->public_admission);
    paths_free(&service->paths);
    secret_wipe(&service->identity, sizeof service->identity);
    TAILQ_REMOVE(&service->server->services, service, link);
}

void service_configure(struct service *service, const struct settings *settings, nanos now)
{
    const struct settings *old = &service->settings;

    if (settings->mode != old->mode || settings->cell_size != old->cell_size ||
        settings->request_bytes != old->request_bytes || settings->rate != old->rate ||
        settings->duration_s != old->duration_s) {
        end_all_callers(service);
        service->born = now;
    }
    service->settings = *settings;
    admission_share(&service->admission, &service->public_admission, settings->memory_mb * MIB);
    exchanges_admit(service, now);
}

void service_set_schedules(struct service *service, struct schedule_db *db, nanos now)
{
    /* Otherwise a guest that reads nothing could keep any number of old databases in memory. */
    exchanges_drop_old_recipes(service);
    schedule_db_free(&service->db);
    service->db = *db;
    service->edition++;
    *db = (struct schedule_db){0};
    exchanges_admit(service, now);
}

static bool is_ready(const struct service *service)
{
    return service->settings.mode == MODE_CONSTANT ||
           service->db.cell_size == service->settings.cell_size;
}

static void offer_site(struct welcome *terms, const struct bundling *bundling)
{
    struct slice keys = bundling_query_keys(bundling);

    terms->has_pages = true;
    terms->view_bytes = bundling->view_bytes;
    terms->request_bytes =
        MAX(terms->request_bytes, MAX(bundling->form_bytes, bundling->view_bytes));
    terms->digest = bundling->digest;
    memcpy(terms->query_keys, keys.data, keys.size);
}

static enum mode offer_mode(const struct service *service, size_t knock_size)
{
    if (knock_size != service->settings.cell_size)
        return MODE_OTHER_SIZE;
    return is_ready(service) ? service->settings.mode : MODE_NO_SCHEDULES;
}

static struct welcome offer_terms(const struct service *service, const struct knock *knock,
                                  const struct datagram *datagram)
{
    const struct settings *settings = &service->settings;
    uint32_t seconds =
        MIN(knock->duration_s ? knock->duration_s : UINT32_MAX, settings->duration_s);
    uint32_t random;

    random_bytes(&random, sizeof random);
    struct welcome terms = {
        .index = (random % 0xffffff + 1) << 8 | service->server->thread,
        .mode = offer_mode(service, datagram->size),
        .cell_size = settings->cell_size,
        .request_bytes = settings->request_bytes,
        .view_bytes = settings->request_bytes,
        .spacing_ns = (uint32_t)(SECOND / settings->rate),
        .cells = (uint32_t)MIN((uint64_t)seconds * settings->rate, UINT32_MAX),
        .uptime = later(datagram->stamp - service->born, 0),
    };

    memcpy(terms.label, settings->label, sizeof terms.label);
    if (terms.mode == MODE_EXCHANGE && bundling_exists(&service->db.bundling))
        offer_site(&terms, &service->db.bundling);
    return terms;
}

static struct caller *new_caller(struct service *service, const struct client_key *key,
                                 const struct welcome *terms, const struct knock *knock)
{
    struct caller *caller = NEW(struct caller);

    caller->entry.key = terms->index;
    caller->service = service;
    caller->key = *key;
    caller->is_public = service_is_public_id(service, key->id);
    caller->terms = *terms;
    caller->hint = knock->hint;
    TAILQ_INIT(&caller->exchanges);
    TAILQ_INIT(&caller->quota.deferred);
    tunnel_init(&caller->tunnel, terms->index, service->settings.cell_size, knock->window,
                &service->meter);
    /* The release thread drains the socket in every epoch, so its buffer limits no client. */
    caller->tunnel.window = WINDOW_MAX;
    return caller;
}

static bool answer(struct greeting *greeting, struct noise *noise, struct service *service,
                   const struct client_key *key, const struct datagram *datagram, bool again)
{
    struct knock knock;

    if (!knock_read(noise, key, &knock, datagram->data, datagram->size))
        return false;
    struct welcome terms = offer_terms(service, &knock, datagram);

    terms.resumed = again;
    if (!welcome_write(noise, &service->identity, &terms, datagram->data, datagram->size))
        return false;
    *greeting = (struct greeting){
        .caller =
            again || terms.mode > MODE_CONSTANT ? NULL : new_caller(service, key, &terms, &knock),
        .welcome = duplicate(datagram->data, datagram->size),
        .size = datagram->size,
        .origin = {datagram->peer, knock.hint},
        .due = datagram->stamp + WELCOME_DELAY,
        .resumes = again ? knock.previous : 0,
    };
    memcpy(greeting->key_id, key->id, KEY_ID_SIZE);
    if (greeting->caller) {
        struct tunnel *tunnel = &greeting->caller->tunnel;

        noise_split(noise, &tunnel->opening, &tunnel->sealing);
        tunnel->path.peer = datagram->peer;
        tunnel->heard = datagram->stamp;
        greeting->caller->knocked = greeting->origin;
    }
    return true;
}

bool greeting_prepare(struct greeting *greeting, struct service *service,
                      const struct client_key *key, const struct datagram *knock, bool again)
{
    struct noise noise;

    if (knock->size != service->settings.cell_size && knock->size != CELL_SIZE_MIN)
        return false;
    bool answered = answer(greeting, &noise, service, key, knock, again);

    noise_wipe(&noise);
    return answered;
}

/* The tunnel may have ended while its greeting was being prepared. */
static void note_resumption(struct service *service, const struct greeting *greeting)
{
    struct entry *entry = table_find(&service->server->callers, greeting->resumes);
    struct caller *caller = entry ? CONTAINER_OF(entry, struct caller, entry) : NULL;

    if (caller && caller->service == service &&
        memcmp(caller->key.id, greeting->key_id, KEY_ID_SIZE) == 0)
        caller->knocked = greeting->origin;
}

void service_greet(struct service *service, const struct greeting *greeting)
{
    struct caller *caller = greeting->caller;
    bool is_public = service_is_public_id(service, greeting->key_id);

    service->meter.in.protocol += greeting->size;
    if (greeting->resumes)
        note_resumption(service, greeting);
    if (service->greetings.count >= (is_public ? GREETINGS_MAX / 2 : GREETINGS_MAX) ||
        (caller &&
         (table_find(&service->server->callers, caller->entry.key) || !caller_join(caller)))) {
        caller_free(caller);
        free(greeting->welcome);
        return;
    }
    *(struct greeting *)fifo_push(&service->greetings) = *greeting;
}

static nanos welcome_deadline(const struct service *service)
{
    if (!service->greetings.count)
        return NEVER;
    return ((const struct greeting *)fifo_at(&service->greetings, 0))->due;
}

static void send_welcome(struct service *service, struct batch *batch)
{
    struct greeting *greeting = fifo_at(&service->greetings, 0);

    memcpy(batch_add(batch, &greeting->origin.peer, greeting->size), greeting->welcome,
           greeting->size);
    service->meter.out.protocol += greeting->size;
    free(greeting->welcome);
    fifo_pop(&service->greetings);
}

nanos service_deadline(const struct service *service)
{
    return earlier(earlier(rota_next(&service->rota), welcome_deadline(service)),
                   earlier(exchanges_naming_deadline(service), exchanges_turn_deadline(service)));
}

void service_fill(struct service *service, struct batch *batch)
{
    exchanges_settle_names(service, batch->release);
    if (welcome_deadline(service) <= earlier(batch->release, rota_next(&service->rota))) {
        send_welcome(service, batch);
        return;
    }
    struct timer *timer = rota_due(&service->rota, batch->release);

    if (timer)
        caller_fill(CONTAINER_OF(timer, struct caller, timer), batch);
    exchanges_admit(service, batch->release);
}
