#include "serve/pages/haul.h"

#include "serve/bytes.h"

/* Past this, a large body is left with the server until others have been packed. */
#define WORKSHOP_BYTES_MAX (24 * MIB)
#define LARGE_BYTES (256 * KIB)
/* A large body of no stated length counts for at least this. */
#define UNSTATED_BYTES (4 * MIB)
/* What a published site's server sends with a 404. */
#define MISSING_PAGE "/404.html"

enum {
    /* What is not text is not expected to shrink by more than this, nor gzip to grow by more. */
    SHRINK_MAX = 16,
};

void workshop_init(struct workshop *workshop, struct upstream *upstream)
{
    *workshop = (struct workshop){.upstream = upstream};
    crew_init(&workshop->crew, upstream->loop);
    memo_init(&workshop->memo);
    TAILQ_INIT(&workshop->waiting);
}

void workshop_close(struct workshop *workshop)
{
    crew_close(&workshop->crew);
    memo_free(&workshop->memo);
}

static void count_bytes(struct haul *haul, size_t bytes)
{
    haul->workshop->bytes += bytes - haul->bytes;
    haul->bytes = bytes;
}

static void count_expected_bytes(struct haul *haul)
{
    size_t stated = haul->errand->response.stated_length;

    count_bytes(haul, MAX(stated ? stated : UNSTATED_BYTES, haul->packing.message.size));
}

static bool is_large(const struct haul *haul)
{
    return MAX(haul->errand->response.stated_length, haul->packing.message.size) > LARGE_BYTES;
}

static void set_waiting(struct haul *haul, bool waiting)
{
    if (waiting)
        TAILQ_INSERT_TAIL(&haul->workshop->waiting, haul, link);
    else
        TAILQ_REMOVE(&haul->workshop->waiting, haul, link);
    haul->waiting = waiting;
    errand_pause(haul->errand, waiting);
}

void workshop_tend(struct workshop *workshop)
{
    for (struct haul *haul;
         workshop->bytes < WORKSHOP_BYTES_MAX && (haul = TAILQ_FIRST(&workshop->waiting));) {
        set_waiting(haul, false);
        count_expected_bytes(haul);
    }
}

static void run(struct task *task)
{
    struct haul *haul = CONTAINER_OF(task, struct haul, task);

    packing_run(&haul->packing, &haul->workshop->memo);
    if (haul->packing.failed) {
        packed_free(&haul->packing.packed);
        buffer_free(&haul->packing.head);
    }
}

static void finish(struct task *task)
{
    struct haul *haul = CONTAINER_OF(task, struct haul, task);

    count_bytes(haul, 0);
    haul->failure = haul->packing.failed ? VERDICT_GUEST_FAILED : VERDICT_OK;
    haul->state = haul->failure ? HAUL_FAILED : HAUL_PACKED;
    if (haul->listener.changed)
        haul->listener.changed(haul->listener.owner);
    else
        haul_free(haul);
}

/* Reads the head, and sets how large a response is worth gathering. */
static void inspect(struct haul *haul)
{
    const uint8_t *message = buffer_data(&haul->packing.message);
    size_t room = haul->packing.room + HTTP_HEAD_MAX;
    struct http head;

    http_init(&head, HTTP_RESPONSE);
    head.answers_head = true;
    http_feed(&head, message, haul->packing.message.size);
    haul->inspected = true;
    haul->media = is_redirect(&head, message) ? MEDIA_TEXT : media_of(&head, message);
    haul->encoded = http_field(&head, message, "content-encoding");
    if (!head.done || (haul->wants_text && haul->media > MEDIA_TEXT))
        haul->size_max = 0;
    else if (haul->media <= MEDIA_TEXT)
        haul->size_max = PACKING_SIZE_MAX;
    else
        haul->size_max =
            MIN(PACKING_SIZE_MAX, haul->media == MEDIA_BINARY ? SHRINK_MAX * room : room);
}

/* Looks for the packed form of the file that the server is sending. */
static bool find_ahead(struct haul *haul)
{
    const struct forward *request = haul->errand->forward;
    const struct http *response = &haul->errand->response;
    const char *releases = haul->workshop->upstream->releases;
    struct packing *packing = &haul->packing;
    unsigned status = response->parser.status_code;
    bool is_missing = status == HTTP_STATUS_NOT_FOUND && packing->purpose <= PURPOSE_CHAIN;

    if (!releases || request->is_head || (status != HTTP_STATUS_OK && !is_missing))
        return false;
    packing->ahead =
        ahead_find(releases, request->site.release, is_missing ? MISSING_PAGE : haul->target,
                   response->stated_length, packing->purpose == PURPOSE_FILE);
    /* Schedules count any other file at its full size, and reading it here saves two copies. */
    if (!packing->ahead.found && haul->media > MEDIA_TEXT)
        packing->ahead = ahead_find_unpacked(releases, request->site.release, haul->target,
                                             response->stated_length);
    return packing->ahead.found;
}

static void start_packing(struct haul *haul)
{
    count_bytes(haul, haul->packing.message.size);
    haul->packing.site = haul->errand->forward->site;
    haul->packing.scanned = haul->scans ? haul->target : NULL;
    haul->task = (struct task){haul->bytes * (haul->encoded ? SHRINK_MAX : 1), run, finish};
    haul->state = HAUL_PACKING;
    crew_add(&haul->workshop->crew, &haul->task);
}

static bool is_unfit(const struct haul *haul)
{
    const struct errand *errand = haul->errand;

    return haul->packing.message.size > haul->size_max ||
           (!errand->ended && errand->response.stated_length > haul->size_max);
}

static void progressed(void *owner)
{
    struct haul *haul = owner;
    bool is_first = !haul->inspected;

    haul->failure = haul->errand->failure;
    if (is_first && !haul->failure)
        inspect(haul);
    if (haul->failure || is_unfit(haul)) {
        haul->state = haul->failure ? HAUL_FAILED : HAUL_UNFIT;
        haul->listener.changed(haul->listener.owner);
    } else if ((is_first && find_ahead(haul)) || haul->errand->ended) {
        errand_abandon(haul->errand);
        start_packing(haul);
    } else if (is_large(haul)) {
        if (haul->bytes || haul->workshop->bytes < WORKSHOP_BYTES_MAX)
            count_expected_bytes(haul);
        else
            set_waiting(haul, true);
    }
}

void haul_start(struct haul *haul, struct forward *request)
{
    haul->target = must(strdup(request->target));
    haul->errand = errand_start(haul->workshop->upstream, haul->client, request,
                                &haul->packing.message, (struct listener){progressed, haul});
    haul->failure = haul->errand->failure;
    haul->state = haul->failure ? HAUL_FAILED : HAUL_GATHERING;
}

void haul_free(struct haul *haul)
{
    if (!haul)
        return;
    /* A thread is at work on it, so it is freed when that has finished. */
    if (haul->state == HAUL_PACKING && !crew_withdraw(&haul->workshop->crew, &haul->task)) {
        haul->listener.changed = NULL;
        return;
    }
    if (haul->waiting)
        set_waiting(haul, false);
    count_bytes(haul, 0);
    errand_free(haul->errand);
    forward_free(&haul->sequel);
    packing_free(&haul->packing);
    free(haul->target);
    free(haul);
}
