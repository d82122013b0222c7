#include "serve/pack.h"

#include "serve/bytes.h"
#include "serve/pages/packing.h"

#include <errno.h>
#include <stdio.h>

enum {
    READ_SIZE = 256 * 1024,
};

static bool read_file(struct buffer *body, const char *path, struct error *error)
{
    FILE *file = fopen(path, "rbe");

    if (!file)
        return failed(error, "cannot open %s: %s", path, strerror(errno));
    while (!feof(file) && !ferror(file) && body->size <= PACKING_SIZE_MAX)
        body->size += fread(buffer_reserve(body, READ_SIZE), 1, READ_SIZE, file);
    bool whole = feof(file) && body->size <= PACKING_SIZE_MAX;

    fclose(file);
    return whole || failed(error, "cannot read %s, or it has over 32 MiB", path);
}

static bool write_result(const struct buffer *result, struct error *error)
{
    uint8_t size[sizeof(uint64_t)];

    store_le(size, sizeof size, result->size);
    return (fwrite(size, sizeof size, 1, stdout) &&
            fwrite(buffer_data(result), result->size, 1, stdout) && fflush(stdout) == 0) ||
           failed(error, "cannot write: %s", strerror(errno));
}

/* "TYPE TARGET FILE" */
static bool pack_line(struct packing *packing, char *line, struct error *error)
{
    const char *type = strsep(&line, " "), *target = strsep(&line, " "),
               *path = strsep(&line, "\n");
    struct buffer body = {0}, result = {0};

    if (!path || target[0] != '/')
        return failed(error, "each line must hold a media type, a target and a file");
    bool done = read_file(&body, path, error);

    if (done) {
        packing->scanned = target;
        packing_run_ahead(packing, &body, media_of_type(type), &result);
        done = write_result(&result, error);
    }
    buffer_free(&body);
    buffer_free(&result);
    return done;
}

/* The machine's name is not among the site's, so that every host packs the same bytes. */
static void name_site(struct site *site, const char *origins)
{
    for (size_t i = 0; i < SERVER_NAMES; i++)
        site->server[i] = (struct origin){.host = "localhost", .port = 80};
    site_add_origins(site, origins);
    site_enter(site, &site->server[0], "");
}

bool pack_run(const char *origins, const char *allowed, struct error *error)
{
    struct packing packing = {.purpose = PURPOSE_CHAIN};
    char *line = NULL;
    size_t room = 0;
    bool done = true;

    name_site(&packing.site, origins);
    buffer_print(&packing.allowed, " %s", allowed);
    for (char *comma = buffer_text(&packing.allowed); (comma = strchr(comma, ','));)
        *comma = ' ';
    while (done && getline(&line, &room, stdin) > 0)
        done = pack_line(&packing, line, error);
    free(line);
    packing_free(&packing);
    return done;
}
