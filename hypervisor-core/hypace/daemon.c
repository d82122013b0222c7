#include "hypace/daemon.h"

#include "hypace/greeter.h"
#include "io/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/filter.h>
#include <sys/mman.h>
#include <unistd.h>

/* The kernel hands each datagram to the thread that its tunnel's index names. */
static bool steer_by_index(int fd, struct error *error)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, HEADER_INDEX_AT),
        BPF_STMT(BPF_RET | BPF_A, 0),
    };
    struct sock_fprog program = {COUNT_OF(code), code};

    return setsockopt(fd, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof program) == 0 ||
           failed(error, "cannot share the port among threads: %s", strerror(errno));
}

static bool open_sockets(struct daemon *daemon, struct error *error)
{
    struct daemon_options *options = &daemon->options;
    struct udp *first = &daemon->workers[0].udp;

    /* The port is first bound unshared, because a shared socket would silently join another HyPace
     * on the same port. */
    if (!udp_listen(first, &options->listen, false, options->gso, error))
        return false;
    address_of_socket(&options->listen, first->fd);
    if (options->threads == 1)
        return true;
    udp_close(first);
    for (size_t i = 0; i < options->threads; i++)
        if (!udp_listen(&daemon->workers[i].udp, &options->listen, true, options->gso, error))
            return false;
    return steer_by_index(first->fd, error);
}

bool daemon_open(struct daemon *daemon, const struct daemon_options *options, struct error *error)
{
    *daemon = (struct daemon){
        .options = *options,
        .workers = must(calloc(options->threads, sizeof(struct worker))),
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    TAILQ_INIT(&daemon->services);
    random_bytes(&daemon->boot, sizeof daemon->boot);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, daemon->knocks) < 0)
        return failed(error, "cannot make a socket pair: %s", strerror(errno));
    return open_sockets(daemon, error);
}

bool daemon_start(struct daemon *daemon, struct error *error)
{
    const struct daemon_options *options = &daemon->options;

    for (size_t i = 0; i < options->threads; i++) {
        struct worker *worker = &daemon->workers[i];

        worker_init(worker, (uint8_t)i, &options->margins, options->masked, daemon->knocks[1]);
        if (!worker_start(worker, i < options->cpu_count ? options->cpus[i] : -1, error))
            return false;
    }
    int status = pthread_create(&daemon->greeter, NULL, greeter_run, daemon);

    return !status || failed(error, "cannot start a thread: %s", strerror(status));
}

void daemon_stop(struct daemon *daemon)
{
    shutdown(daemon->knocks[0], SHUT_RD);
    pthread_join(daemon->greeter, NULL);
    pthread_mutex_lock(&daemon->lock);
    for (struct hosted *hosted = TAILQ_FIRST(&daemon->services), *next; hosted; hosted = next) {
        next = TAILQ_NEXT(hosted, link);
        daemon_remove(daemon, hosted);
        free(hosted);
    }
    for (size_t i = 0; i < daemon->options.threads; i++)
        worker_stop(&daemon->workers[i]);
    free(daemon->workers);
}

/* Services. */

struct hosted *daemon_find(const struct daemon *daemon, const char *name)
{
    struct hosted *hosted;

    TAILQ_FOREACH (hosted, &daemon->services, link)
        if (strcmp(hosted->name, name) == 0)
            break;
    return hosted;
}

uint64_t daemon_reserved(const struct daemon *daemon, const struct worker *worker)
{
    const struct hosted *hosted;
    uint64_t reserved = 0;

    TAILQ_FOREACH (hosted, &daemon->services, link)
        if (hosted->worker == worker)
            reserved += settings_reserve(&hosted->service.settings);
    return reserved;
}

static struct worker *least_reserved(const struct daemon *daemon)
{
    struct worker *best = daemon->workers;

    for (size_t i = 1; i < daemon->options.threads; i++)
        if (daemon_reserved(daemon, &daemon->workers[i]) < daemon_reserved(daemon, best))
            best = &daemon->workers[i];
    return best;
}

struct change {
    struct hosted *hosted;
    const struct settings *settings;
};

static void apply(struct worker *worker, void *argument)
{
    const struct change *change = argument;
    struct hosted *hosted = change->hosted;

    if (hosted->worker) {
        service_configure(&hosted->service, change->settings, clock_now());
        return;
    }
    hosted->worker = worker;
    service_init(&hosted->service, &worker->server, change->settings, clock_now());
    guest_init(&hosted->guest, &hosted->service);
}

bool daemon_put(struct daemon *daemon, const char *name, const struct settings *settings,
                struct error *error)
{
    const struct margins *margins = &daemon->options.margins;
    struct hosted *hosted = daemon_find(daemon, name);
    struct worker *worker = hosted ? hosted->worker : least_reserved(daemon);
    uint64_t left = server_reservable(margins->batch, margins->epoch) -
                    daemon_reserved(daemon, worker) +
                    (hosted ? settings_reserve(&hosted->service.settings) : 0);

    if (settings_reserve(settings) > left)
        return failed(error,
                      "the share needs %" PRIu64 " cells a second, and its thread has %" PRIu64
                      " left to reserve",
                      settings_reserve(settings), left);
    if (!hosted && daemon->service_count == SERVICES_MAX)
        return failed(error, "this HyPace has its limit of %d services", SERVICES_MAX);
    if (!hosted) {
        hosted = NEW(struct hosted);
        snprintf(hosted->name, sizeof hosted->name, "%s", name);
        random_bytes(&hosted->meter_id, sizeof hosted->meter_id);
        TAILQ_INSERT_TAIL(&daemon->services, hosted, link);
        daemon->service_count++;
    }
    worker_call(worker, apply, &(struct change){hosted, settings});
    return true;
}

static void withdraw(struct worker *worker, void *argument)
{
    struct hosted *hosted = argument;

    (void)worker;
    guest_attach(&hosted->guest, NULL, 0);
    service_free(&hosted->service);
}

/* The caller frees the struct, after reading its last counters. */
void daemon_remove(struct daemon *daemon, struct hosted *hosted)
{
    void *ring = hosted->guest.ring.header;
    size_t ring_size = hosted->guest.ring.size;

    worker_call(hosted->worker, withdraw, hosted);
    if (ring)
        munmap(ring, ring_size);
    keyring_wipe(&hosted->keyring);
    secret_wipe(hosted->stamp_key, KEY_SIZE);
    schedule_db_free(&hosted->service.db);
    TAILQ_REMOVE(&daemon->services, hosted, link);
    daemon->service_count--;
}
