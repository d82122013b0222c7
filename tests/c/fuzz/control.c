/* Commands to a running HyPace, parted by form feeds. In each, a tab starts the content of an
 * attached file. Every answer must be JSON. */
#include "check.h"
#include "hypace/commands.h"

#include <sys/mman.h>
#include <unistd.h>

static struct daemon hypace;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    struct daemon_options options = {.threads = 2, .margins = default_margins, .masked = true};
    struct error error;

    (void)argc, (void)argv;
    CHECK(address_resolve(&options.listen, "127.0.0.1:0", 0, &error));
    CHECK(daemon_open(&hypace, &options, &error) && daemon_start(&hypace, &error));
    return 0;
}

/* No answer needs an escape, so strings are what lies between quotes. */
static void check_json(const char *answer)
{
    bool in_string = false;
    int depth = 0;

    CHECK(strncmp(answer, "{\"ok\":true", 10) == 0 || strncmp(answer, "{\"ok\":false,", 12) == 0);
    for (const char *at = answer; *at; at++) {
        CHECK(*at >= ' ' && *at != '\\' && (depth > 0 || at == answer));
        in_string ^= *at == '"';
        depth += !in_string * ((*at == '{' || *at == '[') - (*at == '}' || *at == ']'));
    }
    CHECK(depth == 0 && !in_string);
}

static int attach(const uint8_t *content, size_t size, bool is_ring)
{
    int fd = memfd_create("attached", size % 2 ? 0 : MFD_ALLOW_SEALING);

    CHECK(write(fd, content, size) == (ssize_t)size);
    CHECK(!is_ring || ftruncate(fd, RING_SIZE_MIN) == 0);
    return fd;
}

static void run(const uint8_t *command, size_t size)
{
    const uint8_t *tab = memchr(command, '\t', size);
    size_t words = tab ? (size_t)(tab - command) : size;
    int fd = tab ? attach(tab + 1, size - words - 1, command[0] == 'r') : -1;
    bool has_ring = false;
    struct hosted *hosted;

    /* With a ring and no guest, a crawl would wait out its 30 seconds. */
    TAILQ_FOREACH (hosted, &hypace.services, link)
        has_ring |= hosted->service.has_guest;
    if (!has_ring || !(memmem(command, words, "crawl", 5) || memmem(command, words, "sample", 6))) {
        char *answer = command_run(&hypace, command, words, fd);

        check_json(answer);
        free(answer);
    }
    if (fd >= 0)
        close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t at = 0, length; at < size; at += length + 1) {
        const uint8_t *end = memchr(data + at, '\f', size - at);

        length = end ? (size_t)(end - data) - at : size - at;
        run(data + at, length);
    }
    for (struct hosted *hosted = TAILQ_FIRST(&hypace.services), *next; hosted; hosted = next) {
        next = TAILQ_NEXT(hosted, link);
        daemon_remove(&hypace, hosted);
        free(hosted);
    }
    return 0;
}
