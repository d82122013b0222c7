#include "tunnel/bundling.h"

#include "tunnel/crypto.h"

enum {
    SIZES_SIZE = 8, /* view_bytes and form_bytes, which open the header */
    SITE_HEADER_SIZE = 16,
    VIEW_BYTES_MIN = 256,
};

enum text {
    TEXT_QUERY_KEYS,
    TEXT_SITE_RECIPE,
    TEXT_FIRST_RECIPE,
};

static uint32_t text_start(const struct bundling *bundling, size_t text)
{
    return text ? load32(bundling->text_ends + 4 * (text - 1)) : 0;
}

static struct slice text_at(const struct bundling *bundling, size_t text)
{
    uint32_t start = text_start(bundling, text);

    return (struct slice){bundling->texts + start, text_start(bundling, text + 1) - start};
}

static const char *check_texts(const struct bundling *bundling, size_t size, uint32_t cell_size)
{
    size_t count = TEXT_FIRST_RECIPE + (size_t)bundling->recipe_count;
    const size_t limits[] = {query_keys_room(cell_size), SITE_RECIPE_MAX, RECIPE_MAX};

    for (size_t i = 0; i < count; i++) {
        uint32_t start = text_start(bundling, i), end = text_start(bundling, i + 1);

        if (end < start || end - start > limits[MIN(i, TEXT_FIRST_RECIPE)])
            return "its query keys or a recipe are out of place, or too long";
    }
    if (text_start(bundling, count) != size)
        return "its length does not match its recipes";
    struct slice keys = bundling_query_keys(bundling);

    for (size_t i = 0; i < keys.size; i++)
        if (!keys.data[i] || !strchr(QUERY_KEYS_LETTERS, keys.data[i]))
            return "a query key has a letter that is not allowed";
    return NULL;
}

static bool recipes_exist(const struct bundling *bundling, uint32_t name_count)
{
    for (size_t i = 0; i <= name_count; i++) {
        uint32_t recipe =
            i < name_count ? bundling_recipe_of_name(bundling, i) : bundling->default_recipe;

        if (recipe != NO_RECIPE && recipe >= bundling->recipe_count)
            return false;
    }
    return true;
}

static const char *read_tables(struct bundling *bundling, struct slice section, uint32_t name_count,
                               uint32_t cell_size)
{
    uint64_t ends_at = SITE_HEADER_SIZE + 4 * (uint64_t)name_count;
    uint64_t texts_at = ends_at + 4 * (TEXT_FIRST_RECIPE + (uint64_t)bundling->recipe_count);

    if (texts_at > section.size)
        return "its length does not match its site's header";
    bundling->name_recipes = section.data + SITE_HEADER_SIZE;
    bundling->text_ends = section.data + ends_at;
    bundling->texts = section.data + texts_at;
    if (!recipes_exist(bundling, name_count))
        return "a name points to a recipe that is not there";
    return check_texts(bundling, section.size - (size_t)texts_at, cell_size);
}

/* Recipes play no part, because clients never see them. */
static uint32_t digest_terms(const uint8_t *sizes, struct slice keys)
{
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, sizes, SIZES_SIZE, keys.data, keys.size);
    return load32(digest) | 1;
}

const char *bundling_read(struct bundling *bundling, struct slice section, uint32_t name_count,
                          uint32_t cell_size)
{
    *bundling = (struct bundling){0};
    if (!section.size)
        return NULL;
    if (section.size < SITE_HEADER_SIZE)
        return "its site's header is cut short";
    bundling->view_bytes = load32(section.data);
    bundling->form_bytes = load32(section.data + 4);
    bundling->default_recipe = load32(section.data + 8);
    bundling->recipe_count = load32(section.data + 12);
    if (bundling->view_bytes < VIEW_BYTES_MIN ||
        MAX(bundling->view_bytes, bundling->form_bytes) > REQUEST_BYTES_MAX)
        return "its request sizes are out of range";
    const char *error = read_tables(bundling, section, name_count, cell_size);

    if (!error)
        bundling->digest = digest_terms(section.data, bundling_query_keys(bundling));
    return error;
}

struct slice bundling_query_keys(const struct bundling *bundling)
{
    return text_at(bundling, TEXT_QUERY_KEYS);
}

struct slice bundling_site_recipe(const struct bundling *bundling)
{
    return text_at(bundling, TEXT_SITE_RECIPE);
}

struct slice bundling_recipe(const struct bundling *bundling, uint32_t recipe)
{
    return text_at(bundling, TEXT_FIRST_RECIPE + (size_t)recipe);
}

uint32_t bundling_recipe_of_name(const struct bundling *bundling, size_t position)
{
    return bundling_exists(bundling) ? load32(bundling->name_recipes + 4 * position) : NO_RECIPE;
}
