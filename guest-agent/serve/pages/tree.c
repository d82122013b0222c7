#include "serve/pages/tree.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <time.h>

#define TEXT_MAX (8 * MIB)
#define MEMORY_MAX (128 * MIB)
/* Smaller pages get less of both, because a parser's work on crafted markup is not linear. */
#define MEMORY_BASE (4 * MIB)
#define MEMORY_PER_BYTE 128
#define TIME_BASE (100 * MILLISECOND)
#define TIME_PER_BYTE (2 * MICROSECOND)

enum {
    ALIGNMENT = 8,
    /* Freed blocks below this many units of ALIGNMENT are used again. */
    SIZE_CLASSES = 32,
    ALLOCATIONS_PER_CHECK = 1024,
};

/* Gumbo has no way to stop early, so its allocator jumps out of it. All that it has allocated lies
 * in one mapping, which is freed whole. That also avoids its own freeing, which recurses. */
static _Thread_local struct arena {
    uint8_t *memory;
    size_t size, used, allocations;
    void *freed[SIZE_CLASSES];
    nanos deadline;
    jmp_buf exit;
} arena;

static nanos thread_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

void tree_abandon(void)
{
    longjmp(arena.exit, 1);
}

/* Each block follows a word that holds its size in units of ALIGNMENT. */
static void *allocate(void *unused, size_t size)
{
    size_t units = size / ALIGNMENT + 1;
    void **block = units < SIZE_CLASSES ? arena.freed[units] : NULL;

    (void)unused;
    if (++arena.allocations % ALLOCATIONS_PER_CHECK == 0 && thread_time() > arena.deadline)
        tree_abandon();
    if (block) {
        arena.freed[units] = *block;
        return block;
    }
    if (units >= (arena.size - arena.used) / ALIGNMENT)
        tree_abandon();
    uint64_t *word = (void *)(arena.memory + arena.used);

    arena.used += (units + 1) * ALIGNMENT;
    *word = units;
    return word + 1;
}

static void release(void *unused, void *block)
{
    uint64_t units = block ? ((uint64_t *)block)[-1] : SIZE_CLASSES;

    (void)unused;
    if (units < SIZE_CLASSES) {
        *(void **)block = arena.freed[units];
        arena.freed[units] = block;
    }
}

static const GumboNode *parse(const char *text, size_t size)
{
    GumboOptions options = kGumboDefaultOptions;

    options.allocator = allocate;
    options.deallocator = release;
    options.max_errors = 0;
    if (setjmp(arena.exit))
        return NULL;
    return gumbo_parse_with_options(&options, text, size)->root;
}

bool tree_parse(struct tree *tree, const char *text, size_t size)
{
    if (size > TEXT_MAX)
        return false;
    tree->size = MIN(MEMORY_BASE + MEMORY_PER_BYTE * size, MEMORY_MAX);
    tree->memory = mmap(NULL, tree->size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (tree->memory == MAP_FAILED)
        return false;
    arena = (struct arena){tree->memory, tree->size,
                           .deadline = thread_time() + TIME_BASE + TIME_PER_BYTE * (nanos)size};
    tree->root = parse(text, size);
    if (!tree->root)
        tree_free(tree);
    return tree->root;
}

void tree_free(struct tree *tree)
{
    munmap(tree->memory, tree->size);
}

static const GumboNode *child_from(const GumboNode *parent, size_t at)
{
    const GumboVector *children = &parent->v.element.children;

    for (; at < children->length; at++) {
        const GumboNode *child = children->data[at];

        if (child->type == GUMBO_NODE_ELEMENT || child->type == GUMBO_NODE_TEMPLATE)
            return child;
    }
    return NULL;
}

const char *tree_value(const GumboNode *element, const char *name)
{
    const GumboAttribute *attribute = gumbo_get_attribute(&element->v.element.attributes, name);

    return attribute ? attribute->value : "";
}

const GumboNode *tree_next(const GumboNode *element, bool enters_templates)
{
    bool enters = enters_templates || element->type != GUMBO_NODE_TEMPLATE;
    const GumboNode *next = enters ? child_from(element, 0) : NULL;

    for (; !next && element->parent->type != GUMBO_NODE_DOCUMENT; element = element->parent)
        next = child_from(element->parent, element->index_within_parent + 1);
    return next;
}
