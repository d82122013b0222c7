/* Services that hide pages. A site's terms, its concurrency and the time of a deploy are public.
 * Which page of a cluster is asked for is secret, and so are all recipes, with their sizes. */
#include "world.h"

#include "site.h"
#include "tunnel/caller.h"

enum {
    /* A cluster's names are SID + VARIANT_STEP * variant. Variant 0 is a file, with no recipe. */
    VARIANTS = 3,
    VARIANT_STEP = 0x10,
    NO_NAME = 0xe0,
    SHELL_NAME = 0xf0,
    FORM_NAME = 0xf1,

    DEFAULT_RECIPE = 0,
    SHELL_RECIPE = 1,
    FIRST_PAGE_RECIPE = 2,
    RECIPES = FIRST_PAGE_RECIPE + SCHEDULES * (VARIANTS - 1),
    SITE_RECIPE = RECIPES,
    TEXT_MAX = 3000,
};

static uint32_t recipe_of_page(uint32_t sid, uint32_t variant)
{
    return variant ? FIRST_PAGE_RECIPE + (variant - 1) * SCHEDULES + sid - 1 : NO_RECIPE;
}

/* Writes a recipe, which follows from the edition's secret and the recipe's number. */
static struct slice write_text(uint8_t to[TEXT_MAX], uint64_t secret, uint32_t recipe)
{
    uint64_t state = secret + recipe;
    size_t size =
        recipe == SHELL_RECIPE ? 0 : between(&state, 0, one_in(&state, 4) ? TEXT_MAX : 60);

    memset(to, (int)between(&state, 0, 255), size);
    return (struct slice){to, size};
}

static uint32_t list_names(struct further_name *names, const struct site_scenario *site)
{
    uint32_t count = 0;

    for (uint32_t variant = 1; variant < VARIANTS; variant++)
        for (uint32_t sid = 1; sid <= SCHEDULES; sid++)
            names[count++] = (struct further_name){(uint8_t)(sid + VARIANT_STEP * variant), sid - 1,
                                                   recipe_of_page(sid, variant)};
    names[count++] = (struct further_name){SHELL_NAME, SHELL_SID - 1, SHELL_RECIPE};
    if (site->has_form)
        names[count++] = (struct further_name){FORM_NAME, FORM_SID - 1, DEFAULT_RECIPE};
    return count;
}

void site_deploy(struct world *world, size_t service, size_t edition)
{
    static uint8_t texts[RECIPES + 1][TEXT_MAX];
    const struct site_scenario *site = &world->scenario->sites[service];
    const struct edition *terms = &site->editions[edition];
    uint64_t secret = world->sites[service].secrets[edition];
    struct further_name names[RECIPES];
    struct slice recipes[RECIPES];
    struct site_plan plan = {
        .concurrency = terms->concurrency,
        .view_bytes = terms->view_bytes,
        .form_bytes = terms->form_bytes,
        .query_keys = terms->query_keys,
        .names = names,
        .name_count = site->has_pages ? list_names(names, site) : 0,
        .site_recipe = write_text(texts[SITE_RECIPE], secret, SITE_RECIPE),
        .recipes = recipes,
        .recipe_count = RECIPES,
    };

    for (uint32_t i = 0; i < RECIPES; i++)
        recipes[i] = write_text(texts[i], secret, i);
    service_set_plan(&world->services[service], world->scenario->schedules, SCHEDULES, &plan,
                     world->now);
    world->sites[service].edition = edition;
    world->sites[service].leases[edition] = (uintptr_t)world->services[service].db.lease;
}

void site_draw_secrets(struct world *world, size_t service)
{
    uint64_t *secrets = world->sites[service].secrets;

    secrets[0] = draw(&world->secrets);
    secrets[1] = one_in(&world->secrets, 2) ? secrets[0] : draw(&world->secrets);
}

uint32_t site_room(const struct site_scenario *site, const struct settings *settings, bool has_body)
{
    uint32_t least = UINT32_MAX;

    if (!site->has_pages)
        return settings->request_bytes;
    for (const struct edition *each = site->editions; each < site->editions + EDITIONS; each++) {
        uint32_t with_body = MAX(settings->request_bytes, each->form_bytes);

        least = MIN(least, MAX(each->view_bytes, has_body ? with_body : 0));
    }
    return least;
}

/* Any page of any cluster, or an unknown name. */
static void name_entry(struct world *world, struct errand *errand, uint8_t *hashes)
{
    uint32_t sid = between(&world->secrets, 0, SCHEDULES);
    uint32_t variant = between(&world->secrets, 1, VARIANTS - 1);
    uint8_t digest[DIGEST_SIZE];

    sha256(digest, "", 1, "entry", strlen("entry"));
    memcpy(hashes, digest, NAME_HASH_SIZE);
    hashes[NAME_HASH_SIZE] = sid ? (uint8_t)(sid + VARIANT_STEP * variant) : NO_NAME;
    errand->sid = (uint8_t)sid;
    errand->recipe = sid ? recipe_of_page(sid, variant) : DEFAULT_RECIPE;
    world->entries++;
}

void site_name_call(struct world *world, const struct site_scenario *site,
                    const struct call_scenario *call, struct errand *errand, uint8_t *hashes)
{
    if (call->is_entry) {
        name_entry(world, errand, hashes);
        return;
    }
    bool is_form = call->has_body && site->has_form;
    /* A form's schedule is the same whichever page it is sent to. */
    uint32_t sid = is_form ? between(&world->secrets, 0, SCHEDULES) : call->name;
    bool is_known = sid >= 1 && sid <= SCHEDULES;
    uint32_t variant = between(&world->secrets, 0, VARIANTS - 1);

    hashes[NAME_HASH_SIZE] = is_known ? (uint8_t)(sid + VARIANT_STEP * variant) : NO_NAME;
    hashes[0] = call->has_body ? FORM_NAME : hashes[NAME_HASH_SIZE];
    errand->recipe = is_known && !is_form ? recipe_of_page(sid, variant) : DEFAULT_RECIPE;
    if (call->is_shell) {
        hashes[0] = hashes[NAME_HASH_SIZE] = SHELL_NAME;
        errand->recipe = SHELL_RECIPE;
    }
}

static bool is_text(struct slice text, uint64_t secret, uint32_t recipe)
{
    uint8_t expected[TEXT_MAX];

    return write_text(expected, secret, recipe).size == text.size &&
           memcmp(text.data, expected, text.size) == 0;
}

void site_check_recipe(struct world *world, const struct exchange *exchange,
                       const struct errand *errand)
{
    const struct site_state *site = &world->sites[exchange->service - world->services];
    uint64_t secret = site->secrets[(uintptr_t)exchange->lease == site->leases[1]];

    expect(world, !exchange->lease == (errand->recipe == NO_RECIPE),
           "a page has a recipe, and a file has none");
    if (!exchange->lease)
        return;
    expect(world,
           is_text(exchange->recipe.of_site, secret, SITE_RECIPE) &&
               is_text(exchange->recipe.of_name, secret, errand->recipe),
           "a recipe is intact");
    world->intact_recipes++;
}

static size_t count_awaiting_first_slot(const struct service *service, nanos now)
{
    const struct exchange *each;
    const struct caller *caller;
    size_t count = 0;

    TAILQ_FOREACH (caller, &service->live, link)
        TAILQ_FOREACH (each, &caller->exchanges, sibling)
            count += each->stage == STAGE_UNNAMED ||
                     (each->stage == STAGE_RUNNING &&
                      each->anchor + each->response.cursor.runs[0].offset > now);
    return count;
}

void site_open_to_public(struct world *world, size_t service)
{
    struct client_key key = {.id = {(uint8_t)(PUBLIC_KEY_ID + service)}};

    service_set_public(&world->services[service], &key, world->now);
}

/* Returns when it next closes or reopens. */
static nanos keep_opening_hours(struct world *world, size_t i)
{
    const struct site_scenario *site = &world->scenario->sites[i];
    struct service *service = &world->services[i];
    const struct holdings *strangers = &service->public_admission.has;

    if (world->now < site->closed_from)
        return site->closed_from;
    if (world->now >= site->closed_until) {
        if (!service->is_public)
            site_open_to_public(world, i);
        return NEVER;
    }
    if (service->is_public)
        service_set_public(service, NULL, world->now);
    expect(world, !strangers->live && !strangers->pending, "a closed service has no public tunnel");
    return site->closed_until;
}

nanos sites_act(struct world *world)
{
    nanos due = NEVER;

    for (size_t i = 0; i < world->scenario->service_count; i++) {
        const struct site_scenario *site = &world->scenario->sites[i];
        uint32_t most = MAX(site->editions[0].concurrency, site->editions[1].concurrency);

        if (site->deploy_at <= world->now && !world->sites[i].edition)
            site_deploy(world, i, 1);
        if (!world->sites[i].edition)
            due = earlier(due, site->deploy_at);
        due = earlier(due, keep_opening_hours(world, i));
        world->crowded |= most && count_awaiting_first_slot(&world->services[i], world->now) > most;
    }
    return due;
}
