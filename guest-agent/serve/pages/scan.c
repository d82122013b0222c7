#include "serve/pages/scan.h"

#include "serve/bytes.h"
#include "serve/url.h"

/* A page that names more than this has more than any bundle holds. */
#define REFERENCES_SIZE_MAX (4 * MIB)

/* The deploy sizes a page for just these, so its reading of HTML must take the same. */
static const struct rule {
    const char *attribute;
    GumboTag tag;
    bool is_frame;
} rules[] = {
    {"src", GUMBO_TAG_IMG},           {"srcset", GUMBO_TAG_IMG},
    {"srcset", GUMBO_TAG_SOURCE},     {"src", GUMBO_TAG_INPUT},
    {"src", GUMBO_TAG_SCRIPT},        {"href", GUMBO_TAG_LINK},
    {"poster", GUMBO_TAG_VIDEO},      {"src", GUMBO_TAG_TRACK},
    {"href", GUMBO_TAG_IMAGE},        {"background", GUMBO_TAG_BODY},
    {"background", GUMBO_TAG_TABLE},  {"background", GUMBO_TAG_TD},
    {"src", GUMBO_TAG_IFRAME, true},  {"src", GUMBO_TAG_FRAME, true},
    {"data", GUMBO_TAG_OBJECT, true}, {"src", GUMBO_TAG_EMBED, true},
};

struct scan {
    struct buffer *references;
    const struct site *site;
    const char *base;
};

static void add(const struct scan *scan, const char *url, size_t size, bool is_frame)
{
    const char *start = url + strspn(url, SPACES);

    if (!start[0] || start[0] == '#' || scan->references->size > REFERENCES_SIZE_MAX)
        return;
    char *target = url_resolve(scan->site, scan->base, url, size);

    if (target)
        buffer_print(scan->references, "%c%s%c", is_frame ? REFERENCE_FRAME : REFERENCE_RESOURCE,
                     target, '\0');
    free(target);
}

static bool is_loading_link(const char *rel)
{
    for (size_t size; *(rel += strspn(rel, SPACES)); rel += size) {
        size = strcspn(rel, SPACES);
        if (words_include("stylesheet icon preload modulepreload manifest", rel, size))
            return true;
    }
    return false;
}

/* Whether an element of a kind that can load something does so. */
static bool loads(const GumboNode *node)
{

    switch (node->v.element.tag) {
    case GUMBO_TAG_LINK:
        return is_loading_link(tree_value(node, "rel"));
    case GUMBO_TAG_INPUT:
        return strcasecmp(tree_value(node, "type"), "image") == 0;

    default:
        return true;
    }
}

/* Gumbo has no name for SVG's <use>. */
static bool is_use(const GumboElement *element)
{
    GumboStringPiece name = element->original_tag;

    if (element->tag_namespace != GUMBO_NAMESPACE_SVG || name.length <= strlen("<use>"))
        return false;
    return starts_with(name.data, "<use") && strchr("/" SPACES, name.data[strlen("<use")]);
}

static void scan_element(const struct scan *scan, const GumboNode *node)
{
    GumboTag tag = is_use(&node->v.element) ? GUMBO_TAG_IMAGE : node->v.element.tag;

    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++) {
        if (rule->tag != tag || !loads(node))
            continue;
        const char *value = tree_value(node, rule->attribute), *url;
        size_t size;

        if (strcmp(rule->attribute, "srcset") != 0)
            add(scan, value, strlen(value), rule->is_frame);
        else
            while ((url = url_in_srcset(&value, &size)))
                add(scan, url, size, false);
    }
}

void scan_references(struct buffer *references, const struct tree *tree, const struct site *site,
                     const char *base)
{
    for (const GumboNode *node = tree->root; node; node = tree_next(node, false))
        scan_element(&(struct scan){references, site, base}, node);
}
