/* A whole HTTP request, with the hashes of its name and the bytes that it asks for. */
#pragma once

#include "http/http.h"
#include "tunnel/wire.h"

/* No file is this large, and sums of such offsets cannot overflow. */
#define BYTE_OFFSET_MAX ((uint64_t)1 << 60)
#define TO_THE_END UINT64_MAX

/* Bytes of a file, from `first` to before `end`. All zeros stand for none. */
struct bytes {
    uint64_t first, end;
};

enum manifest {
    MANIFEST_NONE,
    MANIFEST_HLS,
    MANIFEST_DASH,
};

/* Who asks. Every role but the first is a browser's. */
enum role {
    ROLE_TOOL, /* curl, ffmpeg and the like */
    ROLE_NAVIGATION,
    ROLE_FRAME,
    ROLE_RESOURCE, /* an image, a stylesheet, a font or a script's file */
    ROLE_SCRIPT,   /* fetch, XMLHttpRequest or a beacon */
    ROLE_PLAYER,   /* a media element, or a script that plays a video */
    ROLE_DOWNLOAD, /* a link that is being saved */
    ROLE_UNASKED,  /* a prefetch, a report or a service worker */
};

/* What the guest is asked for. */
enum view {
    VIEW_FILE,
    VIEW_PAGE,
    VIEW_SHELL,
};

struct request {
    uint8_t *message;
    size_t size;
    struct span target, range;
    bool is_get, is_head, has_body;

    /* By its path. */
    enum manifest manifest;
    bool is_media, is_icon;
    uint8_t hashes[REQUEST_PREFIX_SIZE];

    /* request_init and request_rewrite make these a tool's request for a file. */
    enum role role;
    enum view view;
    bool is_repeat; /* it leaves for the second time */
};

void request_init(struct request *request, const struct http *parsed, const uint8_t *message);
/* A GET of "/" with no field but the Host of `model`. */
void request_init_bare(struct request *request, const struct request *model);
void request_parse(struct http *parsed, const struct request *request);
void request_copy(struct request *copy, const struct request *request);
void request_free(struct request *request);
/* Whether a request that leaves again must have an empty one in its place, because the server may
 * have acted on it. That stand-in has the same size and draws the same schedule, since to send
 * nothing would show the method. */
static inline bool request_needs_stand_in(const struct request *request)
{
    return request->is_repeat && (request->has_body || !(request->is_get || request->is_head));
}

/* Byte for byte, so that a response never reaches an asker with other cookies or conditions. */
bool request_equal(const struct request *a, const struct request *b);
/* Drops the `omitted` fields, a list that ends with NULL, and adds the lines in `added`. */
void request_rewrite(struct request *request, const char *const *omitted, const char *added);
/* Puts `text` in place of `old`. `within` is the request's `target` or `range`, and holds `old`. */
void request_splice(struct request *request, struct span *within, struct span old,
                    const char *text);

/* Reads "FIRST-LAST". */
struct bytes bytes_of_text(const char *text, size_t size);
/* What it asks for. That ends at TO_THE_END if it has no Range, or one like "bytes=0-". */
struct bytes request_bytes(const struct request *request);
void request_set_bytes(struct request *request, struct bytes bytes);
