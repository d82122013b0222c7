#include "hypace/commands.h"

#include "hypace/memory.h"
#include "hypace/report.h"
#include "hypace/settings.h"
#include "io/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WORDS_MAX = 32,
};

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* A command's slow part runs before the lock is taken, and leaves its result here. Swapping it in
 * leaves the old one in its place, to be freed after the lock is released. */
struct request {
    struct daemon *daemon;
    char *words[WORDS_MAX];
    size_t word_count;
    int fd;
    FILE *json;
    struct error error;
    struct hosted *hosted;

    struct schedule_db db;
    struct keyring keyring;
    void *ring;
    size_t ring_size;
    struct crawl *crawl;
};

static uint8_t *read_attached(struct request *request, size_t limit, size_t *size)
{
    struct stat status;

    if (fstat(request->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > limit) {
        failed(&request->error, "%s needs the descriptor of a file of at most %zu bytes",
               request->words[0], limit);
        return NULL;
    }
    uint8_t *data = must(malloc((size_t)status.st_size + 1));

    *size = (size_t)status.st_size;
    if (pread(request->fd, data, *size, 0) == status.st_size)
        return data;
    failed(&request->error, "the attached file cannot be read whole");
    secret_free(data, *size);
    return NULL;
}

static bool run_status(struct request *request)
{
    report_status(request->daemon, request->json);
    return true;
}

static bool run_list(struct request *request)
{
    const struct hosted *hosted;

    fputs(",\"services\":[", request->json);
    TAILQ_FOREACH (hosted, &request->daemon->services, link)
        fprintf(request->json, "\"%s\"%s", hosted->name, TAILQ_NEXT(hosted, link) ? "," : "");
    fputs("]", request->json);
    return true;
}

static bool run_service(struct request *request)
{
    struct settings settings;

    return settings_parse(&settings, request->words + 2, request->word_count - 2,
                          &request->error) &&
           daemon_put(request->daemon, request->words[1], &settings, &request->error);
}

static bool load_schedules(struct request *request)
{
    size_t size;
    uint8_t *file = read_attached(request, SCHEDULE_DB_SIZE_MAX, &size);

    if (!file)
        return false;
    const char *cause = schedule_db_init(&request->db, file, size);

    if (cause)
        return failed(&request->error,
                      "the schedule database is refused, because %s. The last good one stays in "
                      "force",
                      cause);
    memory_lock(file, size);
    return true;
}

static void swap_schedules(struct worker *worker, void *argument)
{
    struct request *request = argument;
    struct schedule_db old = request->hosted->service.db;

    (void)worker;
    request->hosted->service.db = request->db;
    request->db = old;
}

static bool run_schedules(struct request *request)
{
    uint32_t cell_size = request->hosted->service.settings.cell_size;

    if (request->db.cell_size != cell_size)
        return failed(&request->error,
                      "the schedule database is for cells of %u bytes, and the service's have %u",
                      request->db.cell_size, cell_size);
    worker_call(request->hosted->worker, swap_schedules, request);
    return true;
}

static bool load_keys(struct request *request)
{
    size_t size;
    uint8_t *records = read_attached(request, KEYRING_MAX * sizeof(struct client_key), &size);

    if (!records)
        return false;
    memory_lock(records, size);
    const char *cause = keyring_init(&request->keyring, records, size);

    return !cause || failed(&request->error, "%s", cause);
}

static void swap_keys(struct worker *worker, void *argument)
{
    struct request *request = argument;
    struct keyring old = request->hosted->keyring;

    (void)worker;
    request->hosted->keyring = request->keyring;
    request->keyring = old;
    service_revoke(&request->hosted->service, &request->hosted->keyring, clock_now());
}

static bool run_keys(struct request *request)
{
    worker_call(request->hosted->worker, swap_keys, request);
    return true;
}

/* A process guest holds its memfd, and could crash HyPace by shrinking it. A named file is a
 * virtual machine's, which cannot reach it. */
static bool seal(int fd, const struct stat *status)
{
    int wanted = F_SEAL_SHRINK | F_SEAL_GROW;

    fcntl(fd, F_ADD_SEALS, wanted | F_SEAL_SEAL);
    int seals = fcntl(fd, F_GET_SEALS);

    return status->st_nlink > 0 || (seals >= 0 && (seals & wanted) == wanted);
}

/* A device, such as Xen's for grant pages, has no size but the one that the command states. */
static bool measure_ring(struct request *request, const struct stat *status)
{
    const char *word = request->words[2], key[] = "bytes=";
    uint64_t size = (uint64_t)status->st_size;

    if (word && (request->word_count > 3 || strncmp(word, key, strlen(key)) != 0 ||
                 !parse_number(word + strlen(key), 0, SIZE_MAX, &size)))
        return failed(&request->error, "ring takes a service's name, and at most bytes=NUMBER");
    request->ring_size = size;
    if (!ring_size_valid(size) || (!S_ISCHR(status->st_mode) && size != (uint64_t)status->st_size))
        return failed(&request->error, "a ring's size is a power of two from 256 KiB to 256 MiB, "
                                       "and is that of its whole file");
    return true;
}

static bool load_ring(struct request *request)
{
    struct stat status, sealed;

    if (fstat(request->fd, &status) < 0)
        return failed(&request->error, "ring needs the descriptor of a file");
    if (!measure_ring(request, &status))
        return false;
    if (!seal(request->fd, &status) || fstat(request->fd, &sealed) < 0 ||
        sealed.st_size != status.st_size)
        return failed(&request->error, "the ring cannot be sealed against resizing. Create the "
                                       "memfd with MFD_ALLOW_SEALING");
    void *memory = mmap(NULL, request->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                        request->fd, 0);

    if (memory == MAP_FAILED)
        return failed(&request->error, "the ring cannot be mapped: %s", strerror(errno));
    request->ring = memory;
    return true;
}

static void swap_ring(struct worker *worker, void *argument)
{
    struct request *request = argument;
    struct ring old = request->hosted->guest.ring;

    (void)worker;
    guest_attach(&request->hosted->guest, request->ring, request->ring_size);
    request->ring = old.header;
    request->ring_size = old.size;
}

/* With no ring loaded, this lets go of the old one. */
static bool run_ring(struct request *request)
{
    worker_call(request->hosted->worker, swap_ring, request);
    return true;
}

static bool run_usage(struct request *request)
{
    report_usage(request->hosted, request->json);
    return true;
}

static bool load_keeping(struct request *request, size_t head_size)
{
    struct crawl *crawl = request->crawl = NEW(struct crawl);

    sem_init(&crawl->done, 0, 0);
    crawl->head = must(malloc(head_size));
    crawl->head_size = head_size;
    crawl->request = read_attached(request, REQUEST_BYTES_MAX, &crawl->request_size);
    return crawl->request != NULL;
}

static bool load_crawl(struct request *request)
{
    return load_keeping(request, CRAWL_HEAD_SIZE);
}

static bool load_sample(struct request *request)
{
    return load_keeping(request, CRAWL_SAMPLE_SIZE);
}

static void begin_crawl(struct worker *worker, void *argument)
{
    struct request *request = argument;

    (void)worker;
    guest_crawl(&request->hosted->guest, request->crawl, clock_now());
}

static bool run_crawl(struct request *request)
{
    worker_call(request->hosted->worker, begin_crawl, request);
    pthread_mutex_unlock(&request->daemon->lock);
    while (sem_wait(&request->crawl->done) < 0)
        continue;
    crawl_print(request->crawl, request->json);
    pthread_mutex_lock(&request->daemon->lock);
    return true;
}

static bool run_remove(struct request *request)
{
    daemon_remove(request->daemon, request->hosted);
    report_usage(request->hosted, request->json);
    free(request->hosted);
    return true;
}

enum operand {
    OPERAND_NONE,
    OPERAND_SERVICE,
    OPERAND_SERVICE_AND_MORE,
    OPERAND_NAME_AND_SETTINGS,
};

static const struct command {
    const char *verb;
    enum operand operand;
    bool (*load)(struct request *request);
    bool (*run)(struct request *request);
} commands[] = {
    {"status", OPERAND_NONE, NULL, run_status},
    {"list", OPERAND_NONE, NULL, run_list},
    {"service", OPERAND_NAME_AND_SETTINGS, NULL, run_service},
    {"schedules", OPERAND_SERVICE, load_schedules, run_schedules},
    {"keys", OPERAND_SERVICE, load_keys, run_keys},
    {"ring", OPERAND_SERVICE_AND_MORE, load_ring, run_ring},
    {"detach", OPERAND_SERVICE, NULL, run_ring},
    {"usage", OPERAND_SERVICE, NULL, run_usage},
    {"crawl", OPERAND_SERVICE, load_crawl, run_crawl},
    {"sample", OPERAND_SERVICE, load_sample, run_crawl},
    {"remove", OPERAND_SERVICE, NULL, run_remove},
};

static bool check_operands(struct request *request, const struct command *command)
{
    const char *name = request->words[1];

    if (command->operand == OPERAND_NONE)
        return !name || failed(&request->error, "%s takes nothing more", command->verb);
    if (!name || strlen(name) > SERVICE_NAME_MAX || name[strspn(name, NAME_LETTERS)] ||
        (command->operand == OPERAND_SERVICE && request->word_count > 2))
        return failed(&request->error, "%s takes a service's name: 1 to %d of A-Z a-z 0-9 _ -",
                      command->verb, SERVICE_NAME_MAX);
    return true;
}

static bool run_command(struct request *request, const struct command *command)
{
    bool must_exist =
        command->operand == OPERAND_SERVICE || command->operand == OPERAND_SERVICE_AND_MORE;

    if (!check_operands(request, command) || (command->load && !command->load(request)))
        return false;
    pthread_mutex_lock(&request->daemon->lock);
    if (must_exist)
        request->hosted = daemon_find(request->daemon, request->words[1]);
    bool done = must_exist && !request->hosted
                    ? failed(&request->error, "there is no service named %s", request->words[1])
                    : command->run(request);

    pthread_mutex_unlock(&request->daemon->lock);
    return done;
}

/* The alphabet is small enough that any word can be repeated inside a JSON string. */
static bool interpret(struct request *request, char *line, size_t size)
{
    char *rest;

    if (size > COMMAND_MAX || strspn(line, NAME_LETTERS "=.,:/[] \n") != size)
        return failed(&request->error,
                      "a command is up to %d letters, digits, spaces and _-=.,:/[]", COMMAND_MAX);
    for (char *word = strtok_r(line, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        if (request->word_count == WORDS_MAX)
            return failed(&request->error, "a command is up to %d words", WORDS_MAX);
        request->words[request->word_count++] = word;
    }
    for (size_t i = 0; request->word_count && i < COUNT_OF(commands); i++)
        if (strcmp(request->words[0], commands[i].verb) == 0)
            return run_command(request, &commands[i]);
    return failed(&request->error, "the commands are status, list, service, schedules, keys, ring, "
                                   "detach, usage, crawl, sample and remove");
}

static void request_free(struct request *request)
{
    schedule_db_free(&request->db);
    keyring_wipe(&request->keyring);
    if (request->ring)
        munmap(request->ring, request->ring_size);
    if (request->crawl) {
        free(request->crawl->request);
        free(request->crawl->head);
    }
    free(request->crawl);
}

char *command_run(struct daemon *daemon, const uint8_t *packet, size_t size, int fd)
{
    char line[COMMAND_MAX + 1] = "", *answer;
    size_t answer_size;
    struct request request = {
        .daemon = daemon,
        .fd = fd,
        .json = must(open_memstream(&answer, &answer_size)),
    };

    memcpy(line, packet, MIN(size, COMMAND_MAX));
    fputs("{\"ok\":true", request.json);
    if (!interpret(&request, line, size)) {
        rewind(request.json);
        fprintf(request.json, "{\"ok\":false,\"error\":\"%s\"", request.error.text);
    }
    fputs("}", request.json);
    fclose(request.json);
    request_free(&request);
    return answer;
}
