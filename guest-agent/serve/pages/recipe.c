#include "serve/pages/recipe.h"

#include "http/name.h"
#include "serve/bytes.h"

/* A space or a control byte in a target would change the request that it is written into. */
static bool is_printable(const char *text)
{
    while (*text > ' ' && *text <= '~')
        text++;
    return !*text;
}

static void read_line(struct recipe *recipe, char *line)
{
    const char *word = strsep(&line, " "), *argument = line ? line : "";

    recipe->scans |= strcmp(word, "scan") == 0;
    if (!argument[0] || !is_printable(argument))
        return;
    if (strcmp(word, "key") == 0)
        buffer_print(&recipe->keys, "%s%s", recipe->keys.size ? "," : "", argument);
    else if (strcmp(word, "allow") == 0)
        texts_add(&recipe->allowed, argument);
    else if (strcmp(word, "shell") == 0 && argument[0] == '/')
        texts_add(&recipe->shell, argument);
    else if (strcmp(word, "load") == 0 && argument[0] == '/')
        texts_add(&recipe->loads, argument);
}

static char *name_of(struct recipe *recipe, const char *target)
{
    struct buffer name = {0};

    name_write(&name, target, strlen(target), buffer_text(&recipe->keys));
    return buffer_text(&name);
}

void recipe_read(struct recipe *recipe, const char *text, const char *public_origins, size_t room)
{
    char *lines = must(strdup(text));

    *recipe = (struct recipe){.room = room, .public_origins = must(strdup(public_origins))};
    for (char *rest = lines; rest;)
        read_line(recipe, strsep(&rest, "\n"));
    free(lines);
    for (size_t i = 0; i < recipe->shell.count; i++) {
        char *name = name_of(recipe, recipe->shell.items[i]);

        texts_add(&recipe->shell_names, name);
        free(name);
    }
}

void recipe_free(struct recipe *recipe)
{
    free(recipe->public_origins);
    buffer_free(&recipe->keys);
    texts_free(&recipe->shell);
    texts_free(&recipe->shell_names);
    texts_free(&recipe->allowed);
    texts_free(&recipe->loads);
}

bool recipe_in_shell(struct recipe *recipe, const char *target)
{
    char *name = name_of(recipe, target);
    bool found = texts_have(&recipe->shell_names, name);

    free(name);
    return found;
}
