/* A simulated player and a simulated host, with the session clock between them. */
#pragma once

#include "check.h"
#include "reader/video/video.h"

enum {
    CLUSTER_LENGTH = 40,
    RENDITIONS = 3,
    EXCHANGES_MAX = 512,
    /* A segment's sid is its rendition's, from 1, times this, plus its number. */
    SIDS_PER_RENDITION = 100,
    SID_MANIFEST = 1,
    SID_DEFAULT = 2,
    TEXT_MAX = 256,
    /* An indexed file has an init segment, an index with room to spare, and then its segments. */
    INDEX_AT = 100,
    SEGMENTS_AT = 1000,
};

#define PERIOD (2 * SECOND)
#define LATENCY (150 * MILLISECOND)
#define START (1000 * SECOND + 7 * MILLISECOND)

enum naming {
    NUMBERED,
    NUMBER_FIRST,
    TIMED,
    RANGED,
    SIGNED,
    INDEXED, /* the byte ranges of a file that a SegmentBase describes */
};

struct script {
    enum naming naming;
    int length, tracks;
    int sound_lacks; /* how many segments sooner than the first the second track ends */
    int tried;       /* further renditions, of which the player takes only the first segment */
    nanos buffer;    /* how long before its play time the player asks for a segment */
    nanos think;
    int pause_at, quit_at;
    int extra_bytes; /* in each segment of an indexed file */
    int failing;     /* the segment that the guest is too slow for */
    bool asks_past_end, shuffles_tracks, clock_off;
    bool lists_whole_files, ignores_range, has_other_index;
    int trailer; /* bytes after an indexed file's last segment */
    bool trailer_is_too_large;
};

struct wire {
    size_t count;
    struct {
        nanos at;
        uint64_t sid;
    } exchanges[EXCHANGES_MAX];
};

struct session {
    struct script script;
    struct video_clock clock;
    struct fetch_list flying;
    struct wire wire;
    nanos now, playing_since;
    int stalls;
};

static inline void parse(struct request *request, const char *target, const char *fields)
{
    char text[2 * TEXT_MAX];
    int size = snprintf(text, sizeof text, "GET %s HTTP/1.1\r\n%s\r\n", target, fields);
    struct http parsed;

    http_init(&parsed, HTTP_REQUEST);
    http_feed(&parsed, (const uint8_t *)text, (size_t)size);
    CHECK(parsed.done);
    request_init(request, &parsed, (const uint8_t *)text);
}

static inline int segment_start(const struct script *script, int number)
{
    return SEGMENTS_AT + (number - 1) * (1000 + script->extra_bytes);
}

static inline int file_size(const struct script *script)
{
    return segment_start(script, script->length + 1) + script->trailer;
}

static inline int length_of(const struct script *script, int rendition)
{
    return script->length - (rendition == 2 ? script->sound_lacks : 0);
}

static inline void name_segment(struct request *request, const struct script *script, int rendition,
                                int number)
{
    enum naming naming = script->naming;
    char target[TEXT_MAX], fields[TEXT_MAX] = "Range: bytes=0-\r\n";

    if (naming == NUMBER_FIRST)
        snprintf(target, sizeof target, "/7/seg-%d-v%d.ts", number, rendition);
    else if (naming == RANGED || naming == INDEXED)
        snprintf(target, sizeof target, "/7/v%d.mp4", rendition);
    else if (naming == SIGNED)
        snprintf(target, sizeof target, "/7/v%d-%d.m4s?sign=%d", rendition, number, 31 * number);
    else
        snprintf(target, sizeof target, "/7/v%d-%d.m4s", rendition,
                 naming == TIMED ? 2000 * number : number);
    if (naming == RANGED || naming == INDEXED)
        snprintf(fields, sizeof fields, "Range: bytes=%d-%d\r\nAccept: */*\r\n",
                 segment_start(script, number), segment_start(script, number + 1) - 1);
    parse(request, target, fields);
}

/* The host. */

static inline uint64_t look_up(const struct script *script, const struct request *request)
{
    bool is_extra = request->manifest || request_bytes(request).end <= SEGMENTS_AT;
    uint64_t sid = is_extra || script->lists_whole_files ? SID_MANIFEST : 0;

    for (int rendition = 1; !sid && rendition <= RENDITIONS; rendition++)
        for (int number = 1; !sid && number <= length_of(script, rendition); number++) {
            struct request listed;

            name_segment(&listed, script, rendition, number);
            if (memcmp(listed.hashes, request->hashes, REQUEST_PREFIX_SIZE) == 0)
                sid = (uint64_t)rendition * SIDS_PER_RENDITION + (uint64_t)number;
            request_free(&listed);
        }
    return sid;
}

static inline void store_be32(uint8_t *to, int value)
{
    for (int i = 0; i < 4; i++)
        to[i] = (uint8_t)(value >> (24 - 8 * i));
}

/* The caller frees it. */
static inline uint8_t *indexed_file(const struct script *script)
{
    int size = file_size(script), box_size = 32 + 12 * script->length;
    uint8_t *file = must(malloc((size_t)size)), *box = file + INDEX_AT;

    for (int at = 0; at < size; at++)
        file[at] = (uint8_t)(at % 251);
    memcpy(box + 4, script->has_other_index ? "cues\0\0\0" : "sidx\0\0\0", 8);
    store_be32(box, box_size);
    store_be32(box + 24, SEGMENTS_AT - INDEX_AT - box_size);
    store_be32(box + 28, script->length);
    for (size_t i = 0; i < (size_t)script->length; i++)
        store_be32(box + 32 + 12 * i, segment_start(script, 2) - SEGMENTS_AT);
    return file;
}

static inline void write_manifest(struct buffer *to, const struct script *script,
                                  enum manifest kind)
{
    buffer_print(to, "HTTP/1.1 200 OK\r\n\r\n%s",
                 kind == MANIFEST_HLS ? "#EXTM3U\n" : "<MPD><Period>");
    for (int n = 1; kind == MANIFEST_HLS && n <= RENDITIONS; n++)
        buffer_print(to, "#EXT-X-STREAM-INF:BANDWIDTH=%d\nv%d.m3u8\n", n, n);
    for (int n = 1; script->naming == INDEXED && n <= script->tracks; n++)
        buffer_print(to,
                     "<AdaptationSet contentType='%s'><Representation><BaseURL>v%d.mp4</BaseURL>"
                     "<SegmentBase indexRange='%d-%d'/></Representation></AdaptationSet>",
                     n == 1 ? "video" : "audio", n, INDEX_AT, SEGMENTS_AT - 1);
    if (kind == MANIFEST_DASH)
        buffer_print(to, "</Period></MPD>");
}

static inline void write_response(struct fetch *fetch, const struct script *script)
{
    struct buffer response = {0};

    if (fetch->request.manifest) {
        write_manifest(&response, script, fetch->request.manifest);
    } else if (script->naming == INDEXED && !fetch->refused) {
        struct bytes bytes = request_bytes(&fetch->request);
        uint8_t *file = indexed_file(script);

        uint64_t size = (uint64_t)file_size(script), end = MIN(bytes.end, size);

        if (script->ignores_range || !fetch->request.range.size) {
            buffer_print(&response, "HTTP/1.1 200 OK\r\n\r\n");
            buffer_append(&response, file, size);
        } else if (bytes.first >= size) {
            buffer_print(&response, "HTTP/1.1 416 Range Not Satisfiable\r\n\r\n");
        } else {
            buffer_print(&response, "HTTP/1.1 206 OK\r\nContent-Range: bytes %d-%d/%d\r\n\r\n",
                         (int)bytes.first, (int)end - 1, (int)size);
            buffer_append(&response, file + bytes.first, end - bytes.first);
        }
        free(file);
    } else {
        buffer_print(&response, "HTTP/1.1 %s\r\n\r\n", fetch->refused ? "404 Not Found" : "200 OK");
    }
    fetch_answer_with(fetch, &response);
}

static inline void serve(struct session *session, struct fetch *fetch)
{
    uint64_t own = fetch->request.size ? look_up(&session->script, &fetch->request) : 0;
    uint64_t sid = fetch->sid ? fetch->sid : own ? own : SID_DEFAULT;
    bool is_segment = sid > SIDS_PER_RENDITION;
    struct wire *wire = &session->wire;

    CHECK(wire->count < EXCHANGES_MAX);
    wire->exchanges[wire->count].at = session->now;
    wire->exchanges[wire->count++].sid = sid;
    fetch->call = (struct call){
        .anchor = session->now,
        .next_sid = is_segment && sid % SIDS_PER_RENDITION < CLUSTER_LENGTH ? sid + 1 : 0,
        .period_us = is_segment ? PERIOD / MICROSECOND : 0,
        .body_size = fetch->request.size && (!own || own == sid),
    };
    fetch->refused = fetch->call.body_size && !own && session->script.naming != INDEXED;
    if (sid == SID_DEFAULT && session->script.trailer_is_too_large) {
        fetch->call.verdict = VERDICT_TOO_LARGE;
        fetch->call.body_size = 0;
    }
    if (is_segment && (int)(sid % SIDS_PER_RENDITION) == session->script.failing) {
        fetch->call.verdict = VERDICT_TOO_SLOW;
        fetch->call.body_size = 0;
    }
    if (fetch->call.body_size)
        write_response(fetch, &session->script);
    TAILQ_INSERT_TAIL(&session->flying, fetch, link);
}

/* Does the next thing that is due by `until`, if there is one. */
static inline bool step(struct session *session, nanos until)
{
    struct fetch *first = TAILQ_FIRST(&session->flying);
    nanos arrival = first ? first->call.anchor + LATENCY : NEVER;
    nanos due = earlier(arrival, video_deadline(&session->clock));

    if (due == NEVER || due > until)
        return false;
    session->now = later(session->now, due);
    if (due == arrival)
        video_arrived(&session->clock, fetches_take_first(&session->flying), session->now);
    for (struct fetch *fetch; (fetch = video_take_due(&session->clock, session->now));)
        serve(session, fetch);
    return true;
}

/* The player, which has one request out at a time. */

static inline void sleep_until(struct session *session, nanos time)
{
    while (step(session, time))
        continue;
    session->now = later(session->now, time);
}

static inline struct fetch *await_answer(struct session *session)
{
    struct fetch *answer;

    while (!(answer = video_take_answer(&session->clock)))
        CHECK(step(session, NEVER));
    return answer;
}

/* False if the server has no such object. */
static inline bool get(struct session *session, const struct request *request)
{
    struct request asked;

    request_copy(&asked, request);
    video_ask(&session->clock, request, session, session->now);
    struct fetch *answer = await_answer(session);

    CHECK(answer->asker == session && answer->call.body_size);
    CHECK(request_equal(&answer->request, &asked));
    bool found = !answer->refused;

    request_free(&asked);
    fetch_free(answer);
    sleep_until(session, session->now + session->script.think);
    return found;
}

static inline bool get_segment(struct session *session, int rendition, int number)
{
    struct request request;

    name_segment(&request, &session->script, rendition, number);
    return get(session, &request);
}

static inline void play_segment(struct session *session, int number)
{
    const struct script *script = &session->script;
    bool backwards = script->shuffles_tracks && number % 3 == 0;

    if (number == script->pause_at)
        session->playing_since += 30 * PERIOD;
    nanos needed = session->playing_since + (number - 1) * PERIOD;

    sleep_until(session, needed - script->buffer);
    for (int track = 1; track <= script->tracks; track++) {
        int rendition = backwards ? script->tracks + 1 - track : track;
        int length = length_of(script, rendition);

        if (number <= length + script->asks_past_end)
            CHECK(get_segment(session, rendition, number) == (number <= length));
    }
    session->stalls += number <= script->length && session->now > needed + 2 * script->think;
}

/* A session in which the player has read the manifest. */
static inline struct session *open_title(struct script script)
{
    struct session *session = NEW(struct session);
    struct request manifest;

    *session = (struct session){.script = script, .now = START};
    TAILQ_INIT(&session->flying);
    video_init(&session->clock, script.clock_off);
    parse(&manifest, "/7/title.MPD?token=1", "Accept-Encoding: identity\r\n");
    CHECK(get(session, &manifest));
    return session;
}

/* Lets the tracks run out, and frees the session. */
static inline struct wire close_title(struct session *session)
{
    while (step(session, NEVER))
        continue;
    struct wire wire = session->wire;

    CHECK(session->clock.track_count == 0 && !video_take_answer(&session->clock));
    video_free(&session->clock);
    free(session);
    return wire;
}

static inline bool same_wire(struct wire a, struct wire b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}
