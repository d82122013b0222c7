#include "serve/pages/markup.h"

#include "serve/bytes.h"
#include "serve/pages/edits.h"
#include "serve/pages/scan.h"
#include "serve/url.h"

#define HINTS "preconnect dns-prefetch"

static enum url_syntax syntax_of(const GumboNode *element, const char *name)
{
    static const char *const names[] = {
        [URLS_ONE] = "href src action formaction poster data background ping data-src",
        [URLS_SRCSET] = "srcset imagesrcset data-srcset",
        [URLS_REFRESH] = "content",
        [URLS_CSS] = "style",
    };
    enum url_syntax syntax = URLS_CSS;

    while (syntax && !words_include(names[syntax], name, strlen(name)))
        syntax--;
    if (syntax == URLS_REFRESH && strcasecmp(tree_value(element, "http-equiv"), "refresh") != 0)
        return URLS_NONE;
    return syntax;
}

/* Replaces the attribute's value whole. */
static void set_value(struct edits *edits, const GumboAttribute *attribute, const char *value)
{
    struct buffer quoted = {0};

    buffer_print(&quoted, "\"");
    for (; *value; value++)
        if (strchr("\"&<>", *value))
            buffer_print(&quoted, "&#%d;", *value);
        else
            buffer_append(&quoted, value, 1);
    buffer_print(&quoted, "\"");
    edits_replace(edits, attribute->original_value.data, attribute->original_value.length,
                  buffer_text(&quoted));
    buffer_free(&quoted);
}

/* For a value that hides its URLs behind character references. */
static void make_decoded_local(struct edits *edits, const GumboAttribute *attribute,
                               enum url_syntax syntax)
{
    struct edits inner = {edits->site, attribute->value, strlen(attribute->value)};
    struct buffer value = {0};

    edits_make_local(&inner, inner.text, inner.size, syntax);
    if (!inner.count)
        return;
    edits_apply(&value, &inner);
    set_value(edits, attribute, buffer_text(&value));
    buffer_free(&value);
}

/* The parser makes up some nodes, whose text is not the page's. */
static bool lies_in_page(const struct edits *edits, GumboStringPiece piece)
{
    return piece.length && (uintptr_t)piece.data >= (uintptr_t)edits->text &&
           (uintptr_t)piece.data + piece.length <= (uintptr_t)edits->text + edits->size;
}

/* The bytes as written are edited if that is enough, which keeps the page's own encoding. */
static void make_attribute_local(struct edits *edits, const GumboAttribute *attribute,
                                 enum url_syntax syntax)
{
    GumboStringPiece raw = attribute->original_value;
    size_t before = edits->count;

    if (!syntax || !attribute->value[0] || !lies_in_page(edits, raw))
        return;
    size_t quote = raw.length >= 2 && strchr("\"'", raw.data[0]);

    edits_make_local(edits, raw.data + quote, raw.length - 2 * quote, syntax);
    if (edits->count == before && memchr(raw.data, '&', raw.length))
        make_decoded_local(edits, attribute, syntax);
}

static void make_element_local(struct edits *edits, const GumboNode *node)
{
    const GumboElement *element = &node->v.element;

    for (size_t i = 0; i < element->attributes.length; i++) {
        const GumboAttribute *attribute = element->attributes.data[i];

        make_attribute_local(edits, attribute, syntax_of(node, attribute->name));
    }
    for (size_t i = 0; element->tag == GUMBO_TAG_STYLE && i < element->children.length; i++) {
        const GumboNode *child = element->children.data[i];
        const GumboStringPiece *raw = &child->v.text.original_text;

        if (child->type == GUMBO_NODE_TEXT && lies_in_page(edits, *raw))
            edits_make_local(edits, raw->data, raw->length, URLS_CSS);
    }
}

/* No header stops a browser from acting on these hints, and the lookup or connection that it makes
 * would show an observer which page this is. */
static void disarm_hints(struct edits *edits, const GumboNode *link)
{
    const GumboAttribute *rel = gumbo_get_attribute(&link->v.element.attributes, "rel");
    const char *word = rel ? rel->value : "";
    struct buffer others = {0};
    bool has_hint = false;

    for (size_t size; *(word += strspn(word, SPACES)); word += size) {
        size = strcspn(word, SPACES);
        if (words_include(HINTS, word, size))
            has_hint = true;
        else
            buffer_print(&others, "%s%.*s", others.size ? " " : "", (int)size, word);
    }
    if (rel && has_hint && lies_in_page(edits, rel->original_value))
        set_value(edits, rel, buffer_text(&others));
    buffer_free(&others);
}

static bool is_allowed(const char *allowed, const struct origin *origin)
{
    char *list = must(strdup(allowed));
    struct origin each;
    bool found = false;

    for (char *rest = list; rest && !found;)
        found = origin_of_url(&each, strsep(&rest, " ")) && strcmp(each.host, origin->host) == 0;
    free(list);
    return found;
}

/* A browser connects to a frame's host even if a policy then blocks the frame. */
static void disarm_frame(struct edits *edits, const GumboNode *frame, const char *allowed)
{
    const char *name = frame->v.element.tag == GUMBO_TAG_OBJECT ? "data" : "src";
    const GumboAttribute *source = gumbo_get_attribute(&frame->v.element.attributes, name);
    struct origin origin;

    if (source && url_names_origin(&origin, source->value) && !site_owns(edits->site, &origin) &&
        !is_allowed(allowed, &origin) && lies_in_page(edits, source->original_value))
        set_value(edits, source, "about:blank");
}

static void disarm(struct edits *edits, const GumboNode *node, const char *allowed)
{
    GumboTag tag = node->v.element.tag;

    if (tag == GUMBO_TAG_LINK)
        disarm_hints(edits, node);
    else if (tag == GUMBO_TAG_IFRAME || tag == GUMBO_TAG_FRAME || tag == GUMBO_TAG_OBJECT ||
             tag == GUMBO_TAG_EMBED)
        disarm_frame(edits, node, allowed);
}

/* The target against which the page's URLs are read, or NULL if <base> names another site. */
static char *base_of(const struct tree *tree, const struct site *site, const char *target)
{
    const char *url = "";

    for (const GumboNode *node = tree->root; node && !url[0]; node = tree_next(node, false))
        if (node->v.element.tag == GUMBO_TAG_BASE)
            url = tree_value(node, "href");
    return url_resolve(site, target, url, strlen(url));
}

/* Of three bytes, in any letter case. It spares nearly every place in a page a comparison. */
static uint16_t start_hash(const char *text)
{
    return (uint16_t)((text[0] & 31) << 10 | (text[1] & 31) << 5 | (text[2] & 31));
}

bool markup_may_change(const struct markup *markup)
{
    static const char *const signs[] = {"preconnect", "dns-prefetch", "&#x2f;&#x2f;", "&#47;&#47;",
                                        "<iframe",    "<frame",       "<object",      "<embed"};
    bool starts_sign[1 << 15] = {0};

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        starts_sign[start_hash(signs[i])] = true;
    for (const char *at = markup->text; at + 2 < markup->text + markup->size; at++)
        for (size_t i = 0; starts_sign[start_hash(at)] && i < COUNT_OF(signs); i++)
            if (starts_with(at, signs[i]))
                return true;
    return text_names_site(markup->site, markup->text, markup->size);
}

bool markup_edit(struct buffer *to, const struct markup *markup, const char *target,
                 struct buffer *references)
{
    struct edits edits = {markup->site, markup->text, markup->size};
    struct tree tree;

    if (!tree_parse(&tree, markup->text, markup->size))
        return false;
    char *base = base_of(&tree, markup->site, target ? target : "/");

    for (const GumboNode *node = tree.root; node; node = tree_next(node, true)) {
        /* Under another site's <base>, a path would lead to that site. */
        if (base)
            make_element_local(&edits, node);
        disarm(&edits, node, markup->allowed);
    }
    if (target)
        scan_references(references, &tree, markup->site, base);
    edits_apply(to, &edits);
    free(base);
    tree_free(&tree);
    return true;
}
