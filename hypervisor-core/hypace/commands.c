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

#define CRAWL_RECIPE_MAX (RECIPE_TEXT_AT + SITE_RECIPE_MAX + RECIPE_MAX)
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-"

/* The file of the command `public`. */
struct public_keys {
    struct client_key key;
    uint8_t stamp_key[KEY_SIZE];
};

/* A command's slow part runs before the lock is taken, and leaves its result here. Swapping it in
 * leaves the old one in its place, to be freed after the lock is released. */
struct task {
    struct daemon *daemon;
    char *words[WORDS_MAX];
    size_t word_count;
    int fd;
    FILE *json;
    struct error error;
    struct hosted *hosted;

    struct schedule_db db;
    uint64_t release;
    struct keyring keyring;
    struct identity identity;
    struct public_keys *public; /* NULL closes the service */
    void *ring;
    size_t ring_size;
    struct crawl *crawl;
};

static uint8_t *read_attached(struct task *task, size_t limit, size_t *size)
{
    struct stat status;

    if (fstat(task->fd, &status) < 0 || !S_ISREG(status.st_mode) ||
        (size_t)status.st_size > limit) {
        failed(&task->error, "%s needs the descriptor of a file of at most %zu bytes",
               task->words[0], limit);
        return NULL;
    }
    uint8_t *data = must(malloc((size_t)status.st_size + 1));

    *size = (size_t)status.st_size;
    if (pread(task->fd, data, *size, 0) == status.st_size)
        return data;
    failed(&task->error, "the attached file cannot be read whole");
    secret_free(data, *size);
    return NULL;
}

/* For a command that may have one word, KEY=NUMBER, after the service's name. */
static bool read_option(struct task *task, const char *key, uint64_t *number)
{
    const char *word = task->words[2];

    if (word && (task->word_count > 3 || strncmp(word, key, strlen(key)) != 0 ||
                 !parse_number(word + strlen(key), 0, SIZE_MAX, number)))
        return failed(&task->error, "%s takes a service's name, and at most %sNUMBER",
                      task->words[0], key);
    return true;
}

static bool run_status(struct task *task)
{
    report_status(task->daemon, task->json);
    return true;
}

static bool run_list(struct task *task)
{
    const struct hosted *hosted;

    fputs(",\"services\":[", task->json);
    TAILQ_FOREACH (hosted, &task->daemon->services, link)
        fprintf(task->json, "\"%s\"%s", hosted->name, TAILQ_NEXT(hosted, link) ? "," : "");
    fputs("]", task->json);
    return true;
}

static bool run_service(struct task *task)
{
    struct settings settings;

    return settings_parse(&settings, task->words + 2, task->word_count - 2, &task->error) &&
           daemon_put(task->daemon, task->words[1], &settings, &task->error);
}

static bool load_schedules(struct task *task)
{
    size_t size;

    if (!read_option(task, "release=", &task->release))
        return false;
    uint8_t *file = read_attached(task, SCHEDULE_DB_SIZE_MAX, &size);

    if (!file)
        return false;
    const char *cause = schedule_db_init(&task->db, file, size);

    if (cause)
        return failed(&task->error,
                      "the schedule database is refused, because %s. The last good one stays in "
                      "force",
                      cause);
    memory_lock(file, size);
    return true;
}

/* The old database is freed on the release thread, because its exchanges there may still hold it.
 */
static void swap_schedules(struct worker *worker, void *argument)
{
    struct task *task = argument;

    (void)worker;
    task->hosted->service.release = task->release;
    service_set_schedules(&task->hosted->service, &task->db, clock_now());
}

static bool run_schedules(struct task *task)
{
    uint32_t cell_size = task->hosted->service.settings.cell_size;

    if (task->db.cell_size != cell_size)
        return failed(&task->error,
                      "the schedule database is for cells of %u bytes, and the service's have %u",
                      task->db.cell_size, cell_size);
    worker_call(task->hosted->worker, swap_schedules, task);
    return true;
}

static bool load_keys(struct task *task)
{
    size_t size;
    uint8_t *records = read_attached(task, KEYRING_MAX * sizeof(struct client_key), &size);

    if (!records)
        return false;
    memory_lock(records, size);
    const char *cause = keyring_init(&task->keyring, records, size);

    return !cause || failed(&task->error, "%s", cause);
}

static void swap_keys(struct worker *worker, void *argument)
{
    struct task *task = argument;
    struct keyring old = task->hosted->keyring;

    (void)worker;
    task->hosted->keyring = task->keyring;
    task->keyring = old;
    service_revoke(&task->hosted->service, &task->hosted->keyring, clock_now());
}

static bool run_keys(struct task *task)
{
    worker_call(task->hosted->worker, swap_keys, task);
    return true;
}

static bool load_identity(struct task *task)
{
    size_t size;
    uint8_t *secret = read_attached(task, KEY_SIZE, &size);

    if (!secret)
        return false;
    if (size == KEY_SIZE)
        identity_init(&task->identity, secret);
    secret_free(secret, size);
    return size == KEY_SIZE || failed(&task->error, "a service's key has %d bytes", KEY_SIZE);
}

/* Only the greeter reads it, and does so under the lock. */
static bool run_identity(struct task *task)
{
    task->hosted->service.identity = task->identity;
    return true;
}

static bool load_public(struct task *task)
{
    size_t size;
    uint8_t *file = read_attached(task, sizeof *task->public, &size);

    if (!file)
        return false;
    if (size == sizeof *task->public)
        task->public = duplicate(file, size);
    secret_free(file, size);
    return task->public || !size ||
           failed(&task->error, "public takes %zu bytes of keys, or none to close the service",
                  sizeof *task->public);
}

static void swap_public(struct worker *worker, void *argument)
{
    struct task *task = argument;

    (void)worker;
    service_set_public(&task->hosted->service, task->public ? &task->public->key : NULL,
                       clock_now());
}

static bool run_public(struct task *task)
{
    struct hosted *hosted = task->hosted;
    const struct public_keys *keys = task->public;

    if (keys && hosted->service.is_public &&
        secret_equal(&keys->key, &hosted->service.public_key, sizeof keys->key) &&
        secret_equal(keys->stamp_key, hosted->stamp_key, KEY_SIZE))
        return true;
    secret_wipe(hosted->stamp_key, KEY_SIZE);
    if (keys)
        memcpy(hosted->stamp_key, keys->stamp_key, KEY_SIZE);
    worker_call(hosted->worker, swap_public, task);
    return true;
}

/* A process guest holds its memfd, and could crash HyPace by shrinking it. A named file needs no
 * seal, because it belongs to a virtual machine, which cannot resize it. */
static bool seal(int fd, const struct stat *status)
{
    int wanted = F_SEAL_SHRINK | F_SEAL_GROW;

    fcntl(fd, F_ADD_SEALS, wanted | F_SEAL_SEAL);
    int seals = fcntl(fd, F_GET_SEALS);

    return status->st_nlink > 0 || (seals >= 0 && (seals & wanted) == wanted);
}

/* A device, such as Xen's for grant pages, has no size but the one that the command states. */
static bool measure_ring(struct task *task, const struct stat *status)
{
    uint64_t size = (uint64_t)status->st_size;

    if (!read_option(task, "bytes=", &size))
        return false;
    task->ring_size = size;
    if (!ring_size_valid(size) || (!S_ISCHR(status->st_mode) && size != (uint64_t)status->st_size))
        return failed(&task->error, "a ring's size is a power of two from 256 KiB to 256 MiB, "
                                    "and is that of its whole file");
    return true;
}

static bool load_ring(struct task *task)
{
    struct stat status, sealed;

    if (fstat(task->fd, &status) < 0)
        return failed(&task->error, "ring needs the descriptor of a file");
    if (!measure_ring(task, &status))
        return false;
    if (!seal(task->fd, &status) || fstat(task->fd, &sealed) < 0 ||
        sealed.st_size != status.st_size)
        return failed(&task->error, "the ring cannot be sealed against resizing. Create the "
                                    "memfd with MFD_ALLOW_SEALING");
    void *memory =
        mmap(NULL, task->ring_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, task->fd, 0);

    if (memory == MAP_FAILED)
        return failed(&task->error, "the ring cannot be mapped: %s", strerror(errno));
    task->ring = memory;
    return true;
}

static void swap_ring(struct worker *worker, void *argument)
{
    struct task *task = argument;
    struct ring old = task->hosted->guest.ring;

    (void)worker;
    guest_attach(&task->hosted->guest, task->ring, task->ring_size);
    task->ring = old.header;
    task->ring_size = old.size;
}

/* With no ring loaded, this lets go of the old one. */
static bool run_ring(struct task *task)
{
    worker_call(task->hosted->worker, swap_ring, task);
    return true;
}

static bool run_usage(struct task *task)
{
    report_usage(task->hosted, task->json);
    return true;
}

/* The recipe is as the ring carries it: the response's room, and then text. */
static bool split_recipe(struct task *task, struct crawl *crawl, uint64_t size)
{
    if (size < RECIPE_TEXT_AT || size > CRAWL_RECIPE_MAX || size > crawl->request.size)
        return failed(&task->error, "a recipe has %d to %zu bytes, at the start of the file",
                      RECIPE_TEXT_AT, CRAWL_RECIPE_MAX);
    crawl->has_recipe = true;
    crawl->recipe = (struct recipe_parts){
        .room = load_le(crawl->file, RECIPE_TEXT_AT),
        .of_name = {crawl->file + RECIPE_TEXT_AT, size - RECIPE_TEXT_AT},
    };
    crawl->request = (struct slice){crawl->file + size, crawl->request.size - size};
    return true;
}

static bool load_keeping(struct task *task, size_t head_size)
{
    struct crawl *crawl = task->crawl = NEW(struct crawl);
    uint64_t recipe_size = 0;

    sem_init(&crawl->done, 0, 0);
    crawl->head = must(malloc(head_size));
    crawl->head_size = head_size;
    if (!read_option(task, "recipe=", &recipe_size))
        return false;
    crawl->request.data = crawl->file = read_attached(
        task, REQUEST_BYTES_MAX + MIN(recipe_size, CRAWL_RECIPE_MAX), &crawl->request.size);
    return crawl->file && (!task->words[2] || split_recipe(task, crawl, recipe_size));
}

static bool load_crawl(struct task *task)
{
    return load_keeping(task, CRAWL_HEAD_SIZE);
}

static bool load_sample(struct task *task)
{
    return load_keeping(task, CRAWL_SAMPLE_SIZE);
}

static void begin_crawl(struct worker *worker, void *argument)
{
    struct task *task = argument;

    (void)worker;
    guest_crawl(&task->hosted->guest, task->crawl, clock_now());
}

static bool run_crawl(struct task *task)
{
    worker_call(task->hosted->worker, begin_crawl, task);
    pthread_mutex_unlock(&task->daemon->lock);
    while (sem_wait(&task->crawl->done) < 0)
        continue;
    crawl_print(task->crawl, task->json);
    pthread_mutex_lock(&task->daemon->lock);
    return true;
}

static bool run_remove(struct task *task)
{
    daemon_remove(task->daemon, task->hosted);
    report_usage(task->hosted, task->json);
    free(task->hosted);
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
    bool (*load)(struct task *task);
    bool (*run)(struct task *task);
} commands[] = {
    {"status", OPERAND_NONE, NULL, run_status},
    {"list", OPERAND_NONE, NULL, run_list},
    {"service", OPERAND_NAME_AND_SETTINGS, NULL, run_service},
    {"schedules", OPERAND_SERVICE_AND_MORE, load_schedules, run_schedules},
    {"keys", OPERAND_SERVICE, load_keys, run_keys},
    {"identity", OPERAND_SERVICE, load_identity, run_identity},
    {"public", OPERAND_SERVICE, load_public, run_public},
    {"ring", OPERAND_SERVICE_AND_MORE, load_ring, run_ring},
    {"detach", OPERAND_SERVICE, NULL, run_ring},
    {"usage", OPERAND_SERVICE, NULL, run_usage},
    {"crawl", OPERAND_SERVICE_AND_MORE, load_crawl, run_crawl},
    {"sample", OPERAND_SERVICE_AND_MORE, load_sample, run_crawl},
    {"remove", OPERAND_SERVICE, NULL, run_remove},
};

static bool check_operands(struct task *task, const struct command *command)
{
    const char *name = task->words[1];

    if (command->operand == OPERAND_NONE)
        return !name || failed(&task->error, "%s takes nothing more", command->verb);
    if (!name || strlen(name) > SERVICE_NAME_MAX || name[strspn(name, NAME_LETTERS)] ||
        (command->operand == OPERAND_SERVICE && task->word_count > 2))
        return failed(&task->error, "%s takes a service's name: 1 to %d of A-Z a-z 0-9 _ -",
                      command->verb, SERVICE_NAME_MAX);
    return true;
}

static bool run_command(struct task *task, const struct command *command)
{
    bool must_exist =
        command->operand == OPERAND_SERVICE || command->operand == OPERAND_SERVICE_AND_MORE;

    if (!check_operands(task, command) || (command->load && !command->load(task)))
        return false;
    pthread_mutex_lock(&task->daemon->lock);
    if (must_exist)
        task->hosted = daemon_find(task->daemon, task->words[1]);
    bool done = must_exist && !task->hosted
                    ? failed(&task->error, "there is no service named %s", task->words[1])
                    : command->run(task);

    pthread_mutex_unlock(&task->daemon->lock);
    return done;
}

/* The alphabet is small enough that any word can be repeated inside a JSON string. */
static bool interpret(struct task *task, char *line, size_t size)
{
    char *rest;

    if (size > COMMAND_MAX || strspn(line, NAME_LETTERS "=.,:/[] \n") != size)
        return failed(&task->error, "a command is up to %d letters, digits, spaces and _-=.,:/[]",
                      COMMAND_MAX);
    for (char *word = strtok_r(line, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
        if (task->word_count == WORDS_MAX)
            return failed(&task->error, "a command is up to %d words", WORDS_MAX);
        task->words[task->word_count++] = word;
    }
    for (size_t i = 0; task->word_count && i < COUNT_OF(commands); i++)
        if (strcmp(task->words[0], commands[i].verb) == 0)
            return run_command(task, &commands[i]);
    return failed(&task->error, "the commands are status, list, service, schedules, keys, "
                                "identity, public, ring, detach, usage, crawl, sample and remove");
}

static void task_free(struct task *task)
{
    schedule_db_free(&task->db);
    keyring_wipe(&task->keyring);
    secret_wipe(&task->identity, sizeof task->identity);
    secret_free(task->public, sizeof *task->public);
    if (task->ring)
        munmap(task->ring, task->ring_size);
    if (task->crawl) {
        free(task->crawl->file);
        free(task->crawl->head);
    }
    free(task->crawl);
}

char *command_run(struct daemon *daemon, const uint8_t *packet, size_t size, int fd)
{
    char line[COMMAND_MAX + 1] = "", *answer;
    size_t answer_size;
    struct task task = {
        .daemon = daemon,
        .fd = fd,
        .json = must(open_memstream(&answer, &answer_size)),
    };

    memcpy(line, packet, MIN(size, COMMAND_MAX));
    fputs("{\"ok\":true", task.json);
    if (!interpret(&task, line, size)) {
        rewind(task.json);
        fprintf(task.json, "{\"ok\":false,\"error\":\"%s\"", task.error.text);
    }
    fputs("}", task.json);
    fclose(task.json);
    task_free(&task);
    return answer;
}
