/* What a schedule database holds for a site: the terms for its clients, and the recipes for its
 * guest. HyPace hands recipes on without reading them. */
#pragma once

#include "tunnel/wire.h"

#define NO_RECIPE UINT32_MAX
#define SITE_RECIPE_MAX (64 * KIB)
#define RECIPE_MAX (256 * KIB)

struct slice {
    const uint8_t *data;
    size_t size;
};

/* Its pointers lead into the database's file. Without a site it is all zeros. */
struct bundling {
    uint32_t view_bytes, form_bytes;
    uint32_t digest; /* of those two and the query keys; never 0 */
    uint32_t default_recipe, recipe_count;
    const uint8_t *name_recipes, *text_ends, *texts;
};

static inline bool bundling_exists(const struct bundling *bundling)
{
    return bundling->view_bytes != 0;
}

/* An empty section means that there is no site. Returns why it is refused, or NULL. */
const char *bundling_read(struct bundling *bundling, struct slice section, uint32_t name_count,
                          uint32_t cell_size);

struct slice bundling_query_keys(const struct bundling *bundling);
struct slice bundling_site_recipe(const struct bundling *bundling);
/* `recipe` must not be NO_RECIPE. */
struct slice bundling_recipe(const struct bundling *bundling, uint32_t recipe);
/* By the name's position in the database. Without a site it is NO_RECIPE. */
uint32_t bundling_recipe_of_name(const struct bundling *bundling, size_t position);
