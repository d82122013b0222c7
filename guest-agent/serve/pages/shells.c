#include "serve/pages/shells.h"

#include "io/clock.h"
#include "serve/bytes.h"

/* After the first of these, a shell is still given out while it is fetched again. After the second,
 * readers wait for the new one. */
#define FRESH_TIME (3 * SECOND)
#define USABLE_TIME (60 * SECOND)
#define FETCH_TIME_MAX (20 * SECOND)
#define SHELL_BYTES_MAX (32 * MIB)

#define MODEL "GET / HTTP/1.1\r\nHost: localhost\r\nUser-Agent: gpace\r\n\r\n"

struct cached_shell {
    LIST_ENTRY(cached_shell) link;
    struct recipe recipe; /* loads what the site's recipe lists as its shell */
    struct forward model;
    struct assembly *assembly;
    LIST_HEAD(, shell_order) orders;

    struct contents contents;
    uint64_t digest; /* 0 until there are contents */
    bool is_flawed;
    nanos tried, fetched;
};

void shells_init(struct shells *shells, struct workshop *workshop)
{
    *shells = (struct shells){.workshop = workshop};
    random_bytes(&shells->client, sizeof shells->client);
}

static void discard(struct cached_shell *shell)
{
    LIST_REMOVE(shell, link);
    assembly_free(shell->assembly);
    contents_free(&shell->contents);
    forward_free(&shell->model);
    recipe_free(&shell->recipe);
    free(shell);
}

/* Discards those that were last fetched before `time`, and that nobody waits for. */
static void discard_older(struct shells *shells, nanos time)
{
    for (struct cached_shell *shell = LIST_FIRST(&shells->list), *next; shell; shell = next) {
        next = LIST_NEXT(shell, link);
        if (shell->fetched < time && LIST_EMPTY(&shell->orders))
            discard(shell);
    }
}

void shells_close(struct shells *shells)
{
    discard_older(shells, NEVER);
}

static bool is_for(const struct cached_shell *shell, const struct recipe *recipe)
{
    return shell->recipe.release == recipe->release &&
           texts_equal(&shell->recipe.loads, &recipe->shell) &&
           texts_equal(&shell->recipe.allowed, &recipe->allowed) &&
           strcmp(shell->recipe.public_origins, recipe->public_origins) == 0;
}

static struct cached_shell *find(const struct shells *shells, const struct recipe *recipe)
{
    struct cached_shell *shell;

    LIST_FOREACH (shell, &shells->list, link)
        if (is_for(shell, recipe))
            break;
    return shell;
}

static struct cached_shell *add(struct shells *shells, const struct recipe *recipe)
{
    struct cached_shell *shell = NEW(struct cached_shell);

    recipe_read(&shell->recipe, "", recipe->public_origins, SHELL_BYTES_MAX);
    for (size_t i = 0; i < recipe->shell.count; i++)
        texts_add(&shell->recipe.loads, recipe->shell.items[i]);
    for (size_t i = 0; i < recipe->allowed.count; i++)
        texts_add(&shell->recipe.allowed, recipe->allowed.items[i]);
    upstream_name_site(shells->workshop->upstream, &shell->model.site, recipe->public_origins);
    shell->recipe.release = shell->model.site.release = recipe->release;
    forward_read(&shell->model, (const uint8_t *)MODEL, strlen(MODEL), "");
    shell->model.view = VIEW_SHELL;
    shell->fetched = clock_now();
    LIST_INSERT_HEAD(&shells->list, shell, link);
    return shell;
}

static void deliver(const struct cached_shell *shell, struct shell_order *order)
{
    shell_order_cancel(order);
    order->ended = true;
    order->digest = shell->digest;
    if (order->to && !contents_write(order->to, &shell->contents, order->recipe, shell->digest,
                                     order->recipe->room))
        order->failure = VERDICT_GUEST_FAILED;
}

/* The low half tells a reader whether it holds this shell, and the high half which bundles belong
 * to one release. Only a guest with no release has a half that is 0. */
static uint64_t digest_of(const struct cached_shell *shell)
{
    uint64_t release = shell->recipe.release;
    uint32_t low = (uint32_t)contents_digest(&shell->contents);
    uint32_t high = (uint32_t)(release ^ release >> 32);

    return (uint64_t)(release ? MAX(high, 1) : 0) << 32 | MAX(low, 1);
}

/* A server that fails for a moment must not spoil a good shell, and make every reader fetch it. */
static void take_contents(struct cached_shell *shell)
{
    struct assembly *assembly = shell->assembly;

    if (!shell->digest || shell->is_flawed || !assembly->is_flawed) {
        contents_free(&shell->contents);
        shell->contents = assembly->contents;
        assembly->contents = (struct contents){0};
        shell->digest = digest_of(shell);
        shell->is_flawed = assembly->is_flawed;
        shell->fetched = clock_now();
    }
    assembly_free(assembly);
    shell->assembly = NULL;
}

static void assembled(void *owner)
{
    struct cached_shell *shell = owner;

    take_contents(shell);
    for (struct shell_order *order; (order = LIST_FIRST(&shell->orders));) {
        deliver(shell, order);
        order->listener.changed(order->listener.owner);
    }
}

void shells_refresh(struct shells *shells, const struct recipe *recipe)
{
    nanos now = clock_now();
    struct cached_shell *shell = find(shells, recipe);

    if (recipe->release && shell && shell->digest && !shell->is_flawed)
        shell->tried = shell->fetched = now;
    discard_older(shells, now - (recipe->release ? FRESH_TIME : USABLE_TIME));
    shell = find(shells, recipe);
    if (shell && now < shell->tried + (shell->assembly ? FETCH_TIME_MAX : FRESH_TIME))
        return;
    shell = shell ? shell : add(shells, recipe);
    assembly_free(shell->assembly);
    shell->tried = now;
    shell->assembly = assembly_start(shells->workshop, shells->client, &shell->model,
                                     &shell->recipe, (struct listener){assembled, shell});
    if (shell->assembly->state == ASSEMBLY_ENDED)
        assembled(shell);
}

uint64_t shells_digest(const struct shells *shells, const struct recipe *recipe)
{
    const struct cached_shell *shell = find(shells, recipe);

    return shell ? shell->digest : 0;
}

void shells_order(struct shells *shells, struct shell_order *order)
{
    struct cached_shell *shell = find(shells, order->recipe);

    if (shell->digest) {
        deliver(shell, order);
        return;
    }
    order->waiting = true;
    LIST_INSERT_HEAD(&shell->orders, order, link);
}

void shell_order_cancel(struct shell_order *order)
{
    if (order->waiting)
        LIST_REMOVE(order, link);
    order->waiting = false;
}
