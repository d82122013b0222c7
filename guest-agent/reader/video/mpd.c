#include "reader/video/mpd.h"

#include "reader/video/ladder.h"

#include <expat.h>

enum {
    URL_MAX = 4096,
};

enum depth {
    DEPTH_MPD,
    DEPTH_PERIOD,
    DEPTH_SET,
    DEPTH_REPRESENTATION,
    DEPTHS,
};

enum kind {
    KIND_UNSTATED,
    KIND_VIDEO,
    KIND_AUDIO,
    KIND_PREVIEW,
    KIND_OTHER,
};

/* One of the four nested elements, with what it inherits from those around it. */
struct element {
    size_t from, to; /* in the text */
    enum kind kind;
    bool is_alternative; /* a picture that the viewer picks, such as another camera's */
    struct offer offer;
    char url[URL_MAX];
    bool has_base_url;
    struct bytes init, index;
    size_t set; /* of a representation: its set's position */
    bool kept;
};

struct cutter {
    XML_Parser parser;
    const char *text;
    unsigned step;
    struct layouts *layouts;
    struct buffer *cut;
    size_t copied;

    bool is_mpd;
    size_t depth, open_count; /* all open elements, and those of them that are in `open` */
    struct element open[DEPTHS];
    bool in_base_url, in_segment_base;
    struct buffer base_url;
    /* The period's sets and representations, in the order in which they began. */
    struct element *parts[LADDER_OFFERS_MAX];
    size_t part_count;
};

static void give_up(struct cutter *cutter)
{
    XML_StopParser(cutter->parser, XML_FALSE);
}

static const char *local_name(const char *name)
{
    const char *colon = strrchr(name, ':');

    return colon ? colon + 1 : name;
}

static const char *attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(*attributes, name) == 0)
            return attributes[1];
    return "";
}

static enum kind kind_of(const char *type)
{
    static const char *const types[] = {[KIND_UNSTATED] = "",
                                        [KIND_VIDEO] = "video",
                                        [KIND_AUDIO] = "audio",
                                        [KIND_PREVIEW] = "image"};
    size_t size = strcspn(type, "/");

    for (enum kind kind = KIND_UNSTATED; kind < KIND_OTHER; kind++)
        if (strlen(types[kind]) == size && memcmp(type, types[kind], size) == 0)
            return kind;
    return KIND_OTHER;
}

/* Choosing. */

static bool share_a_ladder(const struct cutter *cutter, const struct element *a,
                           const struct element *b)
{
    return a->kind == b->kind &&
           (a->set == b->set || (a->kind == KIND_VIDEO && !cutter->parts[a->set]->is_alternative &&
                                 !cutter->parts[b->set]->is_alternative));
}

static bool is_representation(const struct cutter *cutter, size_t part)
{
    return cutter->parts[part]->set != part;
}

static bool is_chosen(const struct cutter *cutter, size_t part)
{
    const struct element *own = cutter->parts[part];
    struct offer offers[LADDER_OFFERS_MAX];
    size_t count = 0, position = 0;

    if (own->kind != KIND_VIDEO && own->kind != KIND_AUDIO)
        return own->kind == KIND_OTHER;
    for (size_t i = 0; i < cutter->part_count; i++) {
        if (i == part)
            position = count;
        if (is_representation(cutter, i) && share_a_ladder(cutter, own, cutter->parts[i]))
            offers[count++] = cutter->parts[i]->offer;
    }
    return ladder_choose(offers, count, cutter->step) == position;
}

static void forget_parts(struct cutter *cutter)
{
    while (cutter->part_count)
        free(cutter->parts[--cutter->part_count]);
}

static void cut_period(struct cutter *cutter)
{
    for (size_t i = 0; i < cutter->part_count; i++)
        if (is_representation(cutter, i) && is_chosen(cutter, i))
            cutter->parts[i]->kept = cutter->parts[cutter->parts[i]->set]->kept = true;
    for (size_t i = 0; i < cutter->part_count; i++) {
        const struct element *part = cutter->parts[i];

        if (!part->kept && part->from >= cutter->copied) {
            buffer_append(cutter->cut, cutter->text + cutter->copied, part->from - cutter->copied);
            cutter->copied = part->to;
        }
        if (part->kept && is_representation(cutter, i) && part->index.end &&
            part->init.end <= part->index.first)
            layouts_add(cutter->layouts, part->url, part->init, part->index);
    }
    forget_parts(cutter);
}

/* Parsing. */

static void open_element(struct cutter *cutter, const char **attributes)
{
    enum depth depth = (enum depth)cutter->open_count++;
    struct element *element = &cutter->open[depth];
    const char *codecs = attribute(attributes, "codecs");
    enum kind kind = kind_of(attribute(attributes, "contentType"));

    if (depth != DEPTH_MPD)
        *element = element[-1];
    element->from = (size_t)XML_GetCurrentByteIndex(cutter->parser);
    element->to = element->from + (size_t)XML_GetCurrentByteCount(cutter->parser);
    element->has_base_url = false;
    element->offer.bandwidth = strtoull(attribute(attributes, "bandwidth"), NULL, 10);
    if (*codecs)
        element->offer.preference = ladder_preference(false, codecs, strlen(codecs));
    if (!element->kind)
        element->kind = kind ? kind : kind_of(attribute(attributes, "mimeType"));
    if (depth < DEPTH_SET)
        return;
    if (cutter->part_count == LADDER_OFFERS_MAX) {
        give_up(cutter);
        return;
    }
    if (depth == DEPTH_SET)
        element->set = cutter->part_count;
    cutter->parts[cutter->part_count++] = NEW(struct element);
}

static void close_element(struct cutter *cutter)
{
    enum depth depth = (enum depth)-- cutter->open_count;
    struct element *element = &cutter->open[depth];
    size_t end_tag_size = (size_t)XML_GetCurrentByteCount(cutter->parser);

    /* An empty element has no end tag, and ends where its start tag does. */
    if (end_tag_size)
        element->to = (size_t)XML_GetCurrentByteIndex(cutter->parser) + end_tag_size;
    if (!element->kind)
        element->kind = KIND_VIDEO;
    if (depth == DEPTH_PERIOD)
        cut_period(cutter);
    else if (depth != DEPTH_MPD)
        *cutter->parts[depth == DEPTH_SET ? element->set : cutter->part_count - 1] = *element;
}

static void read_child(struct cutter *cutter, const char *name, const char **attributes)
{
    struct element *parent = &cutter->open[cutter->open_count - 1];
    const char *range = attribute(attributes, "indexRange");

    cutter->in_base_url = strcmp(name, "BaseURL") == 0 && !parent->has_base_url;
    cutter->in_segment_base = strcmp(name, "SegmentBase") == 0;
    if (cutter->in_segment_base && *range)
        parent->index = bytes_of_text(range, strlen(range));
    if (strcmp(name, "EssentialProperty") == 0 &&
        strstr(attribute(attributes, "schemeIdUri"), "trickmode"))
        parent->kind = KIND_PREVIEW;
    if (strcmp(name, "Role") == 0 && strcmp(attribute(attributes, "value"), "main") != 0)
        parent->is_alternative = true;
}

static void on_start(void *data, const char *qualified, const char **attributes)
{
    static const char *const nested[DEPTHS] = {"MPD", "Period", "AdaptationSet", "Representation"};
    struct cutter *cutter = data;
    const char *name = local_name(qualified), *range = attribute(attributes, "range");
    size_t depth = cutter->depth++;

    if (depth == cutter->open_count && depth < DEPTHS && strcmp(name, nested[depth]) == 0) {
        cutter->is_mpd = true;
        open_element(cutter, attributes);
    } else if (!cutter->is_mpd) {
        give_up(cutter);
    } else if (depth == cutter->open_count) {
        read_child(cutter, name, attributes);
    } else if (cutter->in_segment_base && strcmp(name, "Initialization") == 0 &&
               !*attribute(attributes, "sourceURL")) {
        cutter->open[cutter->open_count - 1].init = bytes_of_text(range, strlen(range));
    }
}

/* Dot segments and the authority are left for the canonical name to remove. */
static bool resolve(char url[URL_MAX], const char *reference)
{
    reference += strspn(reference, " \t\r\n");
    size_t size = strlen(reference), kept = strcspn(url, "?#");

    while (size && strchr(" \t\r\n", reference[size - 1]))
        size--;
    if (!size)
        return true;
    while (kept && url[kept - 1] != '/')
        kept--;
    if (*reference == '/' || strncmp(reference + strcspn(reference, ":/?#"), "://", 3) == 0)
        kept = 0;
    if (kept + size >= URL_MAX)
        return false;
    memcpy(url + kept, reference, size);
    url[kept + size] = '\0';
    return true;
}

static void close_base_url(struct cutter *cutter)
{
    struct element *parent = &cutter->open[cutter->open_count - 1];

    buffer_append(&cutter->base_url, "", 1);
    if (!resolve(parent->url, (const char *)buffer_data(&cutter->base_url)))
        give_up(cutter);
    buffer_free(&cutter->base_url);
    parent->has_base_url = true;
}

static void on_end(void *data, const char *name)
{
    struct cutter *cutter = data;
    XML_ParsingStatus status;

    (void)name;
    /* Expat still ends an empty element whose start stopped it. */
    XML_GetParsingStatus(cutter->parser, &status);
    if (status.parsing == XML_FINISHED)
        return;
    if (--cutter->depth < cutter->open_count) {
        close_element(cutter);
    } else if (cutter->depth == cutter->open_count) {
        if (cutter->in_base_url)
            close_base_url(cutter);
        cutter->in_base_url = cutter->in_segment_base = false;
    }
}

static void on_text(void *data, const char *text, int size)
{
    struct cutter *cutter = data;

    if (cutter->in_base_url)
        buffer_append(&cutter->base_url, text, (size_t)size);
}

/* An entity could hold a rendition that has no place in the text to be cut from. */
static void on_doctype(void *data, const char *name, const char *system_id, const char *public_id,
                       int has_declarations)
{
    (void)name, (void)system_id, (void)public_id;
    if (has_declarations)
        give_up(data);
}

bool mpd_cut(struct buffer *cut, const char *text, size_t size, unsigned step, const char *target,
             struct layouts *layouts)
{
    struct cutter *cutter = NEW(struct cutter);

    cutter->parser = must(XML_ParserCreate(NULL));
    cutter->text = text;
    cutter->step = step;
    cutter->layouts = layouts;
    cutter->cut = cut;
    XML_SetUserData(cutter->parser, cutter);
    XML_SetElementHandler(cutter->parser, on_start, on_end);
    XML_SetCharacterDataHandler(cutter->parser, on_text);
    XML_SetStartDoctypeDeclHandler(cutter->parser, on_doctype);
    bool parsed = resolve(cutter->open[DEPTH_MPD].url, target) &&
                  XML_Parse(cutter->parser, text, (int)size, XML_TRUE) == XML_STATUS_OK;
    /* A lenient player might play what expat cannot parse as far as its root. */
    bool is_mpd = cutter->is_mpd || memmem(text, size, "Representation", strlen("Representation"));

    buffer_append(cut, text + cutter->copied, size - cutter->copied);
    forget_parts(cutter);
    buffer_free(&cutter->base_url);
    XML_ParserFree(cutter->parser);
    free(cutter);
    return parsed || !is_mpd;
}
