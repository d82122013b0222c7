#include "hypace/worker.h"

#include "hypace/memory.h"
#include "io/clock.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#define GUEST_POLL (500 * MICROSECOND)
#define CRAWL_POLL (50 * MICROSECOND)
/* What all guests together may have copied in an epoch, beyond keeping up with their schedules. */
#define GUEST_BUDGET (64 * KIB)
#define GUEST_BUDGET_MIN (4 * KIB)

static struct hosted *hosted_of(struct service *service)
{
    return CONTAINER_OF(service, struct hosted, service);
}

static void run_job(struct worker *worker)
{
    job_fn *job = atomic_load_explicit(&worker->job, memory_order_acquire);

    if (!job)
        return;
    job(worker, worker->argument);
    atomic_store(&worker->job, NULL);
    sem_post(&worker->job_done);
}

void worker_call(struct worker *worker, job_fn *job, void *argument)
{
    worker->argument = argument;
    atomic_store(&worker->job, job);
    eventfd_write(worker->wake, 1);
    while (sem_wait(&worker->job_done) < 0)
        continue;
}

/* When the greeter is behind, the knock is lost, and the client repeats it. */
static void pass_knock(const struct worker *worker, const struct datagram *datagram, bool again)
{
    struct knock_note note = {*datagram, again};
    struct iovec parts[] = {{&note, sizeof note}, {datagram->data, datagram->size}};

    sendmsg(worker->knocks, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, MSG_DONTWAIT);
}

/* Takes a bounded number of datagrams, so that a flood cannot make the batch late. */
static void take_inputs(struct worker *worker, nanos boundary)
{
    const struct datagram *datagram;

    for (size_t left = worker->release.margins.batch;
         left && (datagram = udp_peek(&worker->udp)) &&
         server_effect(&worker->server, datagram->stamp) <= boundary;
         left--) {
        enum reception reception = server_receive(&worker->server, datagram);

        if (reception != RECEPTION_DONE)
            pass_knock(worker, datagram, reception == RECEPTION_KNOCK_AGAIN);
        worker->late_inputs += server_effect(&worker->server, datagram->stamp) <=
                               boundary - worker->release.margins.epoch;
        udp_drop(&worker->udp);
    }
}

/* A guest's budget follows from what its own schedules sent, so no guest can spend another's.
 * Returns how soon to poll again. */
static nanos poll_guests(struct worker *worker, nanos now)
{
    struct service *service;
    nanos interval = NEVER;
    size_t engaged = 0;

    TAILQ_FOREACH (service, &worker->server.services, link)
        engaged += guest_engaged(&hosted_of(service)->guest);
    TAILQ_FOREACH (service, &worker->server.services, link) {
        struct hosted *hosted = hosted_of(service);
        uint64_t bytes = traffic_wire(&service->meter.out) + traffic_wire(&service->meter.in);
        size_t moved = MIN(bytes - hosted->polled_bytes, worker->batch.capacity);
        size_t spare = MAX(GUEST_BUDGET / MAX(engaged, 1), GUEST_BUDGET_MIN);

        hosted->polled_bytes = bytes;
        if (!guest_engaged(&hosted->guest) && !service->endings.count)
            continue;
        if (guest_exchange(&hosted->guest, moved + spare, now))
            interval = 0;
        else if (guest_engaged(&hosted->guest))
            interval =
                earlier(interval, TAILQ_EMPTY(&hosted->guest.crawls) ? GUEST_POLL : CRAWL_POLL);
    }
    if (engaged)
        memory_in_use(now);
    return interval;
}

static void run_epoch(struct worker *worker, nanos wanted, nanos now)
{
    nanos boundary = later(wanted, on_grid(now + 1, worker->release.margins.epoch));

    take_inputs(worker, boundary);
    poll_guests(worker, now);
    batch_reset(&worker->batch, boundary);
    worker->batch.limit = worker->release.margins.batch * CELL_SIZE_DEFAULT;
    server_fill(&worker->server, &worker->batch);
    if (worker->batch.train_count) {
        histogram_add(&worker->work, clock_now() - now);
        boundary = release_batch(&worker->release, &worker->udp, &worker->batch, wanted);
    }
    if (boundary > wanted)
        server_note_late(&worker->server);
    worker->last_boundary = boundary;
}

/* With no batch to seal: serves the guests, then sleeps until `until` or a datagram. */
static void rest(struct worker *worker, nanos until, bool await_datagram, nanos now)
{
    struct pollfd events[] = {{worker->wake, POLLIN, 0}, {worker->udp.fd, POLLIN, 0}};
    nanos interval = poll_guests(worker, now);
    eventfd_t ignored;

    if (interval == 0)
        return;
    until = earlier(until, memory_trim(now));
    now = clock_now();
    struct timespec timeout = to_timespec(later(earlier(until - now, interval), 0));

    if (ppoll(events, await_datagram ? 2 : 1, &timeout, NULL) > 0 && events[0].revents)
        eventfd_read(worker->wake, &ignored);
}

static void step(struct worker *worker)
{
    const struct margins *margins = &worker->release.margins;
    const struct datagram *held = udp_peek(&worker->udp);
    nanos due = server_deadline(&worker->server), now = clock_now();

    release_review(&worker->release, now);
    worker->server.input_delay = margins->input_delay;
    if (held)
        due = earlier(due, server_effect(&worker->server, held->stamp));
    nanos wanted = on_grid(later(due, worker->last_boundary + 1), margins->epoch);

    if (wanted - margins->lead <= now)
        run_epoch(worker, wanted, now);
    else
        rest(worker, wanted - margins->lead, !held, now);
}

static void *run(void *argument)
{
    struct worker *worker = argument;

    prctl(PR_SET_NAME, "hypace-release");
    prctl(PR_SET_TIMERSLACK, 1);
    for (run_job(worker); !worker->stopping; run_job(worker))
        step(worker);
    return NULL;
}

void worker_init(struct worker *worker, uint8_t number, const struct margins *margins, bool masked,
                 int knocks)
{
    server_init(&worker->server, number, margins->epoch, margins->input_delay);
    batch_init(&worker->batch, margins->batch);
    release_init(&worker->release, margins, masked);
    sem_init(&worker->job_done, 0, 0);
    worker->knocks = knocks;
    worker->wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
}

bool worker_start(struct worker *worker, int cpu, struct error *error)
{
    int status = pthread_create(&worker->thread, NULL, run, worker);
    cpu_set_t cpus;

    if (status)
        return failed(error, "cannot start a release thread: %s", strerror(status));
    if (cpu < 0)
        return true;
    CPU_ZERO(&cpus);
    CPU_SET((size_t)cpu, &cpus);
    status = pthread_setaffinity_np(worker->thread, sizeof cpus, &cpus);
    return !status || failed(error, "cannot run on CPU %d: %s", cpu, strerror(status));
}

static void mark_stopping(struct worker *worker, void *unused)
{
    (void)unused;
    worker->stopping = true;
}

void worker_stop(struct worker *worker)
{
    worker_call(worker, mark_stopping, NULL);
    pthread_join(worker->thread, NULL);
    server_free(&worker->server);
    batch_free(&worker->batch);
    udp_close(&worker->udp);
    close(worker->wake);
}
