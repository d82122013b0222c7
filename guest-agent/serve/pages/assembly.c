#include "serve/pages/assembly.h"

#include "http/bundle.h"
#include "serve/bytes.h"
#include "serve/pages/scan.h"
#include "serve/url.h"

enum {
    /* A browser gives up at this many redirects too. */
    CHAIN_MAX = 21,
    DEPTH_MAX = 6,
    /* Further resources are only listed as dropped. */
    FETCHES_MAX = 4096,
    /* Left for the index when a download ends a chain. */
    INDEX_ROOM = 1024,
};

static void changed(void *owner);

static struct haul *new_haul(struct assembly *assembly, enum purpose purpose, bool scans)
{
    struct haul *haul = NEW(struct haul);

    haul->workshop = assembly->workshop;
    haul->client = assembly->client;
    haul->listener = (struct listener){changed, assembly};
    haul->scans = scans && assembly->recipe->scans;
    haul->packing.purpose = purpose;
    haul->packing.room = assembly->recipe->room;
    for (size_t i = 0; i < assembly->recipe->allowed.count; i++)
        buffer_print(&haul->packing.allowed, " %s", assembly->recipe->allowed.items[i]);
    return haul;
}

static struct haul *start_sequel(struct assembly *assembly, struct haul *haul,
                                 enum sequel_kind kind, const char *target)
{
    const struct contents *contents = &assembly->contents;
    const char *page =
        contents->chain_count ? contents->items[contents->chain_count - 1].target : NULL;

    if (sequel_write(&haul->sequel, assembly->request, kind, target, page, &assembly->jar))
        haul_start(haul, &haul->sequel);
    else
        haul->state = HAUL_UNFIT;
    return haul;
}

static void want(struct assembly *assembly, const char *target, unsigned depth, bool is_frame)
{
    struct contents *contents = &assembly->contents;

    if (depth > DEPTH_MAX || contents->count == BUNDLE_ENTRIES_MAX ||
        texts_have(&contents->targets, target) || texts_have(&assembly->recipe->shell, target))
        return;
    struct item *item = contents_add(contents, target);

    item->depth = depth;
    item->is_frame = is_frame;
}

static void want_references(struct assembly *assembly, const struct buffer *list, unsigned depth)
{
    for (size_t at = 0; at < list->size;) {
        const char *entry = (const char *)buffer_data(list) + at;

        if (!recipe_in_shell(assembly->recipe, entry + 1))
            want(assembly, entry + 1, depth, entry[0] == REFERENCE_FRAME);
        at += strlen(entry) + 1;
    }
}

static void want_loads(struct assembly *assembly)
{
    for (size_t i = 0; i < assembly->recipe->loads.count; i++)
        want(assembly, assembly->recipe->loads.items[i], 0, false);
    assembly->next = assembly->contents.chain_count;
    assembly->state = ASSEMBLY_RESOURCES;
}

static void fill(struct assembly *assembly, size_t at, struct packing *packing)
{
    contents_fill(&assembly->contents, at, &packing->head, &packing->packed.bytes,
                  packing->packed.size, assembly->recipe->room);
}

/* Puts the response's cookies in `jar`, unless that is NULL. Returns the target on this site that
 * it redirects to, or NULL. The caller frees it. */
static char *read_head(const struct haul *haul, struct jar *jar, bool *redirects)
{
    const uint8_t *message = buffer_data(&haul->packing.head);
    struct http head;

    http_init(&head, HTTP_RESPONSE);
    http_feed(&head, message, haul->packing.head.size);
    for (size_t i = 0; jar && i < head.field_count; i++) {
        if (!http_span_is(head.fields[i].name, message, "set-cookie"))
            continue;
        char *cookie = http_span_text(head.fields[i].value, message);

        jar_set(jar, cookie, haul->target);
        free(cookie);
    }
    *redirects = is_redirect(&head, message);
    if (!*redirects)
        return NULL;
    struct span url = http_field(&head, message, "location")->value;

    return url_resolve(&haul->packing.site, haul->target, (const char *)message + url.at, url.size);
}

static void follow(struct assembly *assembly, const char *target, unsigned status)
{
    bool is_post = assembly->request->parsed.parser.method == HTTP_POST;

    if (status == HTTP_STATUS_SEE_OTHER || (status < HTTP_STATUS_SEE_OTHER && is_post))
        assembly->next_step = SEQUEL_GET;
    assembly->lanes[0].haul = start_sequel(assembly, new_haul(assembly, PURPOSE_CHAIN, true),
                                           assembly->next_step, target);
}

static void extend_chain(struct assembly *assembly, struct haul *haul)
{
    struct contents *contents = &assembly->contents;
    bool is_page = assembly->request->view == VIEW_PAGE, redirects = false;
    char *next = is_page ? read_head(haul, &assembly->jar, &redirects) : NULL;

    contents_add(contents, haul->target);
    fill(assembly, contents->chain_count++, &haul->packing);
    assembly->sid = haul->errand->sid;
    if (next && contents->chain_count < CHAIN_MAX) {
        follow(assembly, next, contents->items[contents->chain_count - 1].status);
    } else if (is_page && !redirects) {
        want_references(assembly, &haul->packing.packed.references, 0);
        want_loads(assembly);
    } else {
        assembly->state = ASSEMBLY_ENDED;
    }
    free(next);
}

/* A download that a redirect leads to may have a schedule of its own. If it does not fit this one,
 * the chain ends before it, and the browser asks for it. */
static bool ends_before(const struct assembly *assembly, const struct haul *haul)
{
    size_t size = assembly->contents.packed_size + haul->packing.packed.bytes.size + INDEX_ROOM;

    return haul->state == HAUL_UNFIT ||
           (assembly->contents.count && haul->media > MEDIA_TEXT && size > assembly->recipe->room);
}

static void take_step(struct assembly *assembly)
{
    struct haul *haul = assembly->lanes[0].haul;

    if (haul->state == HAUL_UNFIT && !assembly->contents.count) {
        assembly->state = ASSEMBLY_PLAIN;
        return;
    }
    assembly->lanes[0].haul = NULL;
    assembly->failure = haul->failure;
    if (haul->failure || ends_before(assembly, haul))
        assembly->state = ASSEMBLY_ENDED;
    else
        extend_chain(assembly, haul);
    haul_free(haul);
}

/* A resource that failed gets a 502 of its own, so the page still shows. */
static void take_resource(struct assembly *assembly, struct haul *haul, size_t at)
{
    struct item item = assembly->contents.items[at];

    if (haul->state == HAUL_UNFIT)
        return;
    if (haul->failure)
        buffer_print(&haul->packing.head,
                     "HTTP/1.1 502 Bad Gateway\r\nCache-Control: no-store\r\n"
                     "X-Evenwire-Error: %s\r\nContent-Length: 0\r\n\r\n",
                     verdict_code(haul->failure));
    char *next = read_head(haul, NULL, &(bool){false});

    fill(assembly, at, &haul->packing);
    assembly->is_flawed |= assembly->contents.items[at].status >= HTTP_STATUS_INTERNAL_SERVER_ERROR;
    if (next)
        want(assembly, next, item.depth + 1, item.is_frame);
    want_references(assembly, &haul->packing.packed.references, item.depth + 1);
    free(next);
}

static bool has_more(const struct assembly *assembly)
{
    return assembly->next < MIN(assembly->contents.count, FETCHES_MAX);
}

static void start_resource(struct assembly *assembly, struct lane *lane)
{
    const struct item *item = &assembly->contents.items[assembly->next];
    enum purpose purpose = assembly->request->view == VIEW_SHELL ? PURPOSE_SHELL : PURPOSE_RESOURCE;

    lane->item = assembly->next++;
    lane->haul = start_sequel(assembly, new_haul(assembly, purpose, item->is_frame),
                              SEQUEL_RESOURCE, item->target);
}

static bool has_ended(const struct haul *haul)
{
    return haul && haul->state > HAUL_PACKING;
}

/* Returns whether it changed anything. */
static bool tend_lane(struct assembly *assembly, struct lane *lane)
{
    if (has_ended(lane->haul)) {
        take_resource(assembly, lane->haul, lane->item);
        haul_free(lane->haul);
        lane->haul = NULL;
    } else if (!lane->haul && has_more(assembly)) {
        start_resource(assembly, lane);
    } else {
        return false;
    }
    return true;
}

static void tend_lanes(struct assembly *assembly)
{
    size_t busy = 0, unanswered = 0;

    for (size_t i = 0; i < LANES;)
        i = tend_lane(assembly, &assembly->lanes[i]) ? 0 : i + 1;
    for (const struct lane *lane = assembly->lanes; lane < assembly->lanes + LANES; lane++) {
        busy += lane->haul != NULL;
        unanswered += lane->haul && !lane->haul->errand->has_head;
    }
    /* A server with few workers may have them tied to connections that have nothing more to ask. */
    if (unanswered && busy < LANES)
        pool_drop(&assembly->workshop->upstream->pool, assembly->client);
    if (!busy)
        assembly->state = ASSEMBLY_ENDED;
}

static void advance(struct assembly *assembly)
{
    while (assembly->state == ASSEMBLY_CHAIN && has_ended(assembly->lanes[0].haul))
        take_step(assembly);
    if (assembly->state == ASSEMBLY_RESOURCES)
        tend_lanes(assembly);
}

static void changed(void *owner)
{
    struct assembly *assembly = owner;

    advance(assembly);
    if (assembly->state > ASSEMBLY_RESOURCES)
        assembly->listener.changed(assembly->listener.owner);
}

static void start_chain(struct assembly *assembly)
{
    struct forward *request = assembly->request;
    bool is_page = request->view == VIEW_PAGE;
    struct haul *haul = new_haul(assembly, is_page ? PURPOSE_CHAIN : PURPOSE_FILE, is_page);

    request->wants_identity = true;
    request->wants_whole = haul->wants_text = is_page;
    assembly->lanes[0].haul = haul;
    haul_start(haul, request);
}

struct assembly *assembly_start(struct workshop *workshop, uint64_t client, struct forward *request,
                                struct recipe *recipe, struct listener listener)
{
    struct assembly *assembly = NEW(struct assembly);

    *assembly = (struct assembly){workshop, client, request, recipe, listener};
    if (request->view == VIEW_SHELL)
        want_loads(assembly);
    else
        start_chain(assembly);
    advance(assembly);
    return assembly;
}

struct errand *assembly_release(struct assembly *assembly, struct buffer *to)
{
    struct haul *haul = assembly->lanes[0].haul;
    struct errand *errand = haul->errand;

    buffer_move(to, &haul->packing.message);
    errand->to = to;
    haul->errand = NULL;
    return errand;
}

void assembly_free(struct assembly *assembly)
{
    if (!assembly)
        return;
    for (size_t i = 0; i < LANES; i++)
        haul_free(assembly->lanes[i].haul);
    contents_free(&assembly->contents);
    jar_free(&assembly->jar);
    free(assembly);
}
