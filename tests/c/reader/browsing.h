/* A reader whose calls never reach a tunnel: the test sees each one, and gives it its answer. */
#pragma once

#include "check.h"
#include "http/compose.h"
#include "reader/conversation.h"
#include "reader/reader.h"

#define FROM(destination) "Sec-Fetch-Dest: " destination "\r\n"
#define NAVIGATION FROM("document")
#define IMAGE FROM("image")
#define SCRIPT FROM("empty")
#define OK_HEAD "HTTP/1.1 200 OK\r\n"

enum {
    VIEW_ROOM = 1000,
    FORM_ROOM = 4000,
    TABS_MAX = 4096,
    PARTS_MAX = 16,
};

struct browsing {
    struct driver driver;
    struct reader reader;
    nanos now;
    struct buffer wire; /* the time and the size class of each exchange */
    size_t exchanges;

    /* Each request has a connection of its own, with what it has been sent. */
    struct tab {
        struct conversation *conversation;
        struct buffer got;
    } tabs[TABS_MAX];
    size_t tab_count;
};

/* A part with no head was dropped. The head lacks its length and its empty line. */
struct sample {
    const char *target, *head, *body;
};

static inline struct browsing *browsing_new(bool has_pages)
{
    struct browsing *browsing = NEW(struct browsing);
    struct client *client = &browsing->driver.client;

    browsing->now = 1000 * SECOND;
    client->tunnels = 1;
    /* It knocks for ever, so its watchdog leaves the calls to the test. */
    client->knocker = (struct knocker){.datagrams = must(malloc(1)), .began = NEVER / 2};
    client->options.spool = heap_resize;
    client->terms = (struct welcome){
        .has_pages = has_pages,
        .view_bytes = has_pages ? VIEW_ROOM : FORM_ROOM,
        .request_bytes = FORM_ROOM,
    };
    snprintf(client->terms.query_keys, sizeof client->terms.query_keys, "%s",
             has_pages ? "id" : "");
    TAILQ_INIT(&client->waiting);
    TAILQ_INIT(&browsing->driver.done);
    reader_init(&browsing->reader, &browsing->driver, &(struct reader_options){0});
    return browsing;
}

static inline size_t calls_open(const struct browsing *browsing)
{
    const struct call *call;
    size_t count = 0;

    TAILQ_FOREACH (call, &browsing->driver.client.waiting, link)
        count++;
    return count;
}

/* The call of this age among those that have no answer yet, where 0 is the oldest. */
static inline struct call *call_at(const struct browsing *browsing, size_t position)
{
    struct call *call = TAILQ_FIRST(&browsing->driver.client.waiting);

    while (call && position--)
        call = TAILQ_NEXT(call, link);
    CHECK(call);
    return call;
}

static inline void read_output(struct browsing *browsing, struct tab *tab)
{
    while (conversation_phase(tab->conversation) == PHASE_WRITING) {
        size_t size;
        const uint8_t *output = conversation_output(tab->conversation, &size);

        buffer_append(&tab->got, output, size);
        *buffer_reserve(&tab->got, 1) = '\0';
        conversation_sent(tab->conversation, size, browsing->now);
    }
}

static inline void wake_reader(struct browsing *browsing)
{
    do {
        size_t before = calls_open(browsing);

        reader_send_due(&browsing->reader, browsing->now);
        for (size_t i = before; i < calls_open(browsing); i++, browsing->exchanges++)
            buffer_print(&browsing->wire, "%lld:%d ", (long long)browsing->now,
                         call_at(browsing, i)->has_body);
        for (struct tab *tab; (tab = reader_take_answered(&browsing->reader, browsing->now));)
            read_output(browsing, tab);
    } while (reader_deadline(&browsing->reader) <= browsing->now);
}

static inline void pass(struct browsing *browsing, nanos duration)
{
    for (nanos end = browsing->now + duration; browsing->now < end; wake_reader(browsing))
        browsing->now = earlier(end, reader_deadline(&browsing->reader));
}

static inline struct tab *send_bytes(struct browsing *browsing, const uint8_t *data, size_t size)
{
    CHECK(browsing->tab_count < TABS_MAX);
    struct tab *tab = &browsing->tabs[browsing->tab_count++];

    tab->conversation = conversation_new(&browsing->reader, tab);
    conversation_receive(tab->conversation, data, size, browsing->now);
    read_output(browsing, tab);
    wake_reader(browsing);
    return tab;
}

static inline struct tab *ask_with(struct browsing *browsing, const char *method,
                                   const char *target, const char *fields, const char *body)
{
    struct buffer text = {0};

    buffer_print(&text, "%s %s HTTP/1.1\r\nHost: wiki.localhost\r\n%s", method, target, fields);
    if (*body)
        buffer_print(&text, "Content-Length: %zu\r\n", strlen(body));
    buffer_print(&text, "\r\n%s", body);
    struct tab *tab = send_bytes(browsing, text.memory, text.size);

    buffer_free(&text);
    return tab;
}

static inline struct tab *get(struct browsing *browsing, const char *target, const char *fields)
{
    return ask_with(browsing, "GET", target, fields, "");
}

static inline void end_call(struct browsing *browsing, struct call *call, enum verdict verdict,
                            const void *body, size_t size)
{
    TAILQ_REMOVE(&browsing->driver.client.waiting, call, link);
    TAILQ_INSERT_TAIL(&browsing->driver.done, call, link);
    call->verdict = verdict;
    call->body = call->response.data = duplicate(body, size);
    call->body_size = size;
    wake_reader(browsing);
}

static inline void end_plain(struct browsing *browsing, size_t position, const char *response)
{
    end_call(browsing, call_at(browsing, position), VERDICT_OK, response, strlen(response));
}

static inline void end_failed(struct browsing *browsing, size_t position, enum verdict verdict)
{
    end_call(browsing, call_at(browsing, position), verdict, "", 0);
}

/* `samples` ends with one that has no target. */
static inline void write_bundle(struct buffer *to, struct bundle bundle,
                                const struct sample *samples)
{
    struct buffer heads[PARTS_MAX] = {0}, bodies[PARTS_MAX] = {0};
    struct bundle_part parts[PARTS_MAX];
    const char *dropped[PARTS_MAX];

    for (const struct sample *sample = samples; sample->target; sample++) {
        size_t at = bundle.part_count, size = sample->body ? strlen(sample->body) : 0;

        if (!sample->head) {
            dropped[bundle.dropped_count++] = sample->target;
            continue;
        }
        buffer_print(&heads[at], "%sContent-Length: %zu\r\n\r\n", sample->head, size);
        bundle_pack(&bodies[at], (const uint8_t *)(size ? sample->body : ""), size);
        parts[bundle.part_count++] = (struct bundle_part){sample->target, (char *)heads[at].memory,
                                                          bodies[at].memory, bodies[at].size, size};
    }
    bundle.parts = parts;
    bundle.dropped = dropped;
    CHECK(bundle_write(to, &bundle));
    for (size_t i = 0; i < PARTS_MAX; i++) {
        buffer_free(&heads[i]);
        buffer_free(&bodies[i]);
    }
}

static inline void end_bundle(struct browsing *browsing, size_t position, struct bundle bundle,
                              const struct sample *samples)
{
    struct buffer bytes = {0};

    write_bundle(&bytes, bundle, samples);
    end_call(browsing, call_at(browsing, position), VERDICT_OK, bytes.memory, bytes.size);
    buffer_free(&bytes);
}

static inline void browsing_free(struct browsing *browsing)
{
    TAILQ_CONCAT(&browsing->driver.done, &browsing->driver.client.waiting, link);
    reader_free(&browsing->reader, browsing->now);
    for (size_t i = 0; i < browsing->tab_count; i++) {
        conversation_free(browsing->tabs[i].conversation);
        buffer_free(&browsing->tabs[i].got);
    }
    knocker_stop(&browsing->driver.client.knocker);
    buffer_free(&browsing->wire);
    free(browsing);
}

/* What the two ends saw. */

static inline bool got(const struct tab *tab, const char *text)
{
    return tab->got.size && memmem(tab->got.memory, tab->got.size, text, strlen(text));
}

/* Whether it got one whole response, with this status and this body. */
static inline bool got_whole(const struct tab *tab, unsigned status, const char *body)
{
    struct response response = {0};
    bool same = tab->got.size && response_read(&response, tab->got.memory, tab->got.size) &&
                response.parsed.size == tab->got.size &&
                response.parsed.parser.status_code == status &&
                response.body.size == strlen(body) &&
                (!*body || memcmp(response.body.memory, body, strlen(body)) == 0);

    buffer_free(&response.body);
    return same;
}

static inline bool refused(const struct tab *tab, const char *code)
{
    char field[64];

    snprintf(field, sizeof field, "X-Evenwire-Error: %s\r\n", code);
    return got(tab, field);
}

static inline const char *sent(const struct call *call, const char *text)
{
    return memmem(call->request, call->request_size, text, strlen(text));
}

/* A small site. */

#define SAMPLES(...) ((const struct sample[]){__VA_ARGS__, {0}})
#define PAGE_OF(digest) ((struct bundle){.status = 200, .chain_count = 1, .shell_digest = (digest)})
#define SHELL_OF(digest) ((struct bundle){.status = 200, .shell_digest = (digest)})
#define SHELL SAMPLES({"/s.css", OK_HEAD, "style"}, {"/favicon.ico", OK_HEAD, "icon"})

/* Navigates, and answers at once, with the shell too if that is asked for. */
static inline struct tab *visit(struct browsing *browsing, const struct sample *samples)
{
    struct tab *tab = get(browsing, samples->target, NAVIGATION);

    end_bundle(browsing, 0, PAGE_OF(1), samples);
    if (calls_open(browsing))
        end_bundle(browsing, 0, SHELL_OF(1), SHELL);
    return tab;
}
