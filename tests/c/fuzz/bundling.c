/* What the guest reads to make a bundle: a recipe, a URL, a cookie, and a response with its HTML or
 * stylesheet, or what was packed ahead for one. */
#include "check.h"
#include "serve/bytes.h"
#include "serve/pages/markup.h"
#include "serve/pages/packing.h"
#include "serve/pages/recipe.h"
#include "serve/pages/sequel.h"
#include "serve/url.h"

#include <sys/mman.h>
#include <unistd.h>

static struct forward first;
static struct memo memo;

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    static const uint8_t request[] = "GET /a/b HTTP/1.1\r\nHost: localhost\r\nCookie: a=1\r\n\r\n";

    (void)count;
    (void)arguments;
    site_add_origins(&first.site, "https://a.b");
    CHECK(forward_read(&first, request, sizeof request - 1, ""));
    memo_init(&memo);
    return 0;
}

/* A target makes one request for just that target, and adds no field to it. */
static void check_target(const char *target, const struct jar *jar)
{
    struct forward sequel;

    if (sequel_write(&sequel, &first, SEQUEL_RESOURCE, target, "/", jar))
        CHECK(target[0] == '/' && !strcmp(sequel.target, target) && sequel.parsed.field_count <= 3);
    forward_free(&sequel);
}

static void try_lines(const char *text)
{
    char *target = url_resolve(&first.site, first.target, text, strlen(text));
    char *cookie = must(strndup(text, strcspn(text, "\r\n")));
    struct jar jar = {0};
    struct recipe recipe;

    jar_set(&jar, cookie, first.target);
    recipe_read(&recipe, text, "", 0);
    for (size_t i = 0; i < recipe.loads.count; i++)
        check_target(recipe.loads.items[i], &jar);
    for (size_t i = 0; i < recipe.shell.count; i++)
        CHECK(recipe_in_shell(&recipe, recipe.shell.items[i]));
    if (target)
        check_target(target, &jar);
    recipe_free(&recipe);
    jar_free(&jar);
    free(cookie);
    free(target);
}

/* A part's head states the length of its body. */
static void try_packing(const char *fields, const uint8_t *data, size_t size, enum purpose purpose)
{
    struct packing packing = {.purpose = purpose, .site = first.site, .scanned = first.target};
    struct http head;

    buffer_print(&packing.message, "HTTP/1.1 200 OK\r\n%s\r\n\r\n", fields);
    buffer_append(&packing.message, data, size);
    packing_run(&packing, &memo);
    http_init(&head, HTTP_RESPONSE);
    http_feed(&head, buffer_data(&packing.head), packing.head.size);
    CHECK(head.head_done && (purpose == PURPOSE_FILE || head.stated_length == packing.packed.size));
    for (size_t at = 0; at < packing.packed.references.size;) {
        const char *entry = (const char *)packing.packed.references.memory + at;

        check_target(entry + 1, &(struct jar){0});
        at += strlen(entry) + 1;
    }
    packing_free(&packing);
}

/* Reads the bytes as a file that was packed ahead, in both forms. */
static size_t read_ahead(const uint8_t *data, size_t size, uint64_t body_size)
{
    size_t read = 0;

    for (int verbatim = 0; verbatim < 2; verbatim++) {
        int fd = memfd_create("ahead", 0);
        struct packed packed = {0};

        CHECK(write(fd, data, size) == (ssize_t)size);
        struct ahead ahead = ahead_adopt(fd, body_size, verbatim);

        read += ahead.found && ahead_read(&ahead, &packed, true);
        CHECK(packed.bytes.size + packed.references.size <= size);
        ahead_close(&ahead);
        packed_free(&packed);
    }
    return read;
}

/* What is packed ahead can be read, and damage to it is survived. */
static void try_ahead(const uint8_t *data, size_t size)
{
    struct packing packing = {.purpose = PURPOSE_CHAIN, .site = first.site, .scanned = "/a/b"};
    struct buffer body = {0}, file = {0};

    buffer_append(&body, data, size);
    packing_run_ahead(&packing, &body, MEDIA_HTML, &file);
    CHECK(read_ahead(buffer_data(&file), file.size, size) == 2);
    buffer_data(&file)[data[0] % file.size] = data[size - 1];
    read_ahead(buffer_data(&file), file.size, size);
    packing_free(&packing);
    buffer_free(&body);
    buffer_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const fields[] = {"Content-Type: text/html", "Content-Type: text/css",
                                         "Content-Encoding: gzip"};

    if (size < 2)
        return 0;
    char *text = must(strndup((const char *)data + 1, size - 1));

    try_lines(text);
    markup_may_change(&(struct markup){&first.site, "", text, strlen(text)});
    try_packing(fields[data[0] % COUNT_OF(fields)], data + 1, size - 1, data[0] / 4 % 4);
    try_ahead(data, size);
    free(text);
    return 0;
}
