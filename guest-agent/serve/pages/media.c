#include "serve/pages/media.h"

#include "serve/bytes.h"

#include <fnmatch.h>
#include <zlib.h>

enum {
    INFLATE_STEP = 64 * 1024,
    /* Added to the window's size, this makes zlib take either of the two headers. */
    EITHER_HEADER = 32,
};

static const struct {
    const char *pattern;
    enum media media;
} types[] = {
    {"text/html", MEDIA_HTML},
    {"application/xhtml+xml", MEDIA_HTML},
    {"text/css", MEDIA_CSS},
    {"@(|text/*|*[/+]xml|*[/+]json|*/*javascript)", MEDIA_TEXT},
    {"image/@(png|jpeg|gif|webp|avif)", MEDIA_COMPRESSED},
    {"@(font/woff|font/woff2|application/zip|application/gzip)", MEDIA_COMPRESSED},
};

enum media media_of_type(const char *type)
{
    size_t at = 0;

    while (at < COUNT_OF(types) && fnmatch(types[at].pattern, type, FNM_EXTMATCH | FNM_CASEFOLD))
        at++;
    return at < COUNT_OF(types) ? types[at].media : MEDIA_BINARY;
}

enum media media_of(const struct http *response, const uint8_t *message)
{
    const struct field *field = http_field(response, message, "content-type");
    char *type = http_span_text(field ? field->value : (struct span){0}, message);

    type[strcspn(type, ";" BLANKS)] = '\0';
    enum media media = media_of_type(type);

    free(type);
    return media;
}

bool media_inflate(struct buffer *body, size_t most)
{
    z_stream stream = {.next_in = buffer_data(body), .avail_in = (uInt)body->size};
    struct buffer plain = {0};
    int status = inflateInit2(&stream, MAX_WBITS + EITHER_HEADER);

    while (status == Z_OK && plain.size <= most) {
        stream.next_out = buffer_reserve(&plain, INFLATE_STEP);
        stream.avail_out = INFLATE_STEP;
        status = inflate(&stream, Z_NO_FLUSH);
        plain.size += INFLATE_STEP - stream.avail_out;
        /* A gzip file may have several members. */
        if (status == Z_STREAM_END && stream.avail_in)
            status = inflateReset(&stream);
    }
    inflateEnd(&stream);
    bool whole = status == Z_STREAM_END && plain.size <= most;

    if (whole)
        buffer_move(body, &plain);
    buffer_free(&plain);
    return whole;
}
