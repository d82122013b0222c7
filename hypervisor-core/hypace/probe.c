#include "hypace/probe.h"

#include "hypace/release.h"
#include "io/clock.h"
#include "tunnel/server.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <sys/prctl.h>

enum {
    SAMPLES = 200,
    SAMPLE_CELLS = 104,
    BATCH_MIN = 16,
    BATCH_MAX = 1024,
    /* Copying, sealing and sending, at their quickest, get this much of an epoch. Taking inputs,
     * and a guest that shares the caches, add half as much again. On a core of its own no batch may
     * be late. A shared host's speed drifts, and its batch shrinks while it is slow. */
    OWN_CORE_PERCENT = 45,
    SHARED_PERCENT = 52,
    /* The cells of a stand-in for the ring and the responses, which is too large for a core's
     * cache. */
    PAYLOAD_CELLS = 8192,
    /* A schedule's batches come in runs, with a sleep and a wake-up before each. */
    RUN_EPOCHS = 16,
};

#define OWN_CORE_EPOCH (125 * MICROSECOND)
/* A shared host gets a longer epoch, because jitter takes a smaller part of it. */
#define SHARED_EPOCH (500 * MICROSECOND)

struct rig {
    struct udp sender, sink;
    struct cipher cipher;
    uint64_t counter;
    struct batch batch;
    uint8_t (*payload)[CELL_SIZE_DEFAULT];
};

static bool rig_open(struct rig *rig, struct error *error)
{
    struct address address;

    if (!address_resolve(&address, "127.0.0.1:0", 0, error) ||
        !udp_listen(&rig->sink, &address, false, true, error))
        return false;
    address_of_socket(&address, rig->sink.fd);
    cipher_init(&rig->cipher, SUITE_AES_GCM, (uint8_t[KEY_SIZE]){0});
    batch_init(&rig->batch, BATCH_MAX);
    rig->payload = must(calloc(PAYLOAD_CELLS, sizeof *rig->payload));
    return udp_connect(&rig->sender, &address, true, error);
}

static void rig_close(struct rig *rig)
{
    udp_close(&rig->sender);
    udp_close(&rig->sink);
    cipher_wipe(&rig->cipher);
    batch_free(&rig->batch);
    free(rig->payload);
}

static void seal_batch(struct rig *rig, size_t cells, nanos boundary)
{
    batch_reset(&rig->batch, boundary);
    rig->batch.limit = cells * CELL_SIZE_DEFAULT;
    while (!batch_full(&rig->batch)) {
        uint8_t *cell = batch_add(&rig->batch, &(struct peer){0}, CELL_SIZE_DEFAULT);
        size_t at = rig->counter % PAYLOAD_CELLS;

        /* A real cell is copied from the ring to its response, and later from there to the batch.
         */
        memcpy(rig->payload[(at + PAYLOAD_CELLS / 3) % PAYLOAD_CELLS],
               rig->payload[(at + 2 * PAYLOAD_CELLS / 3) % PAYLOAD_CELLS], CELL_SIZE_DEFAULT);
        memcpy(cell, rig->payload[at], CELL_SIZE_DEFAULT);
        header_write(cell, &(struct header){.type = TYPE_CELL, .counter = rig->counter});
        cipher_seal(&rig->cipher, rig->counter++, cell, CELL_SIZE_DEFAULT);
    }
}

static void empty_sink(struct rig *rig)
{
    while (udp_peek(&rig->sink))
        udp_drop(&rig->sink);
}

static nanos measure_cell(struct rig *rig)
{
    nanos total = NEVER;

    /* The quickest sample is taken as the cost. Slower ones include the host's noise, which the
     * lead covers. */
    for (int i = 0; i < SAMPLES; i++) {
        nanos began = clock_now();

        seal_batch(rig, SAMPLE_CELLS, began);
        udp_prepare(&rig->sender, &rig->batch);
        udp_release(&rig->sender, &rig->batch);
        total = earlier(total, clock_now() - began);
        empty_sink(rig);
    }
    return total / SAMPLE_CELLS;
}

static nanos measure_wake_up(void)
{
    struct histogram errors = {0};

    for (int i = 0; i < SAMPLES; i++) {
        nanos wanted = clock_now() + 200 * MICROSECOND;

        sleep_until(wanted);
        histogram_add(&errors, later(clock_now() - wanted, 0));
    }
    return histogram_quantile(&errors, 0.95);
}

static struct margins choose_margins(struct rig *rig, bool own_core)
{
    nanos epoch = own_core ? OWN_CORE_EPOCH : SHARED_EPOCH;
    nanos cells =
        epoch * (own_core ? OWN_CORE_PERCENT : SHARED_PERCENT) / 100 / later(measure_cell(rig), 1);
    /* The lead is capped, because none would cover a busy host's worst wake-ups, and the thread
     * spins through what it does not need. */
    nanos wake_up = on_grid(earlier(measure_wake_up(), 200 * MICROSECOND), MICROSECOND);

    return (struct margins){
        .epoch = epoch,
        .batch = (size_t)earlier(later(cells, BATCH_MIN), BATCH_MAX),
        .lead = epoch + wake_up,
        .input_delay = epoch + 2 * wake_up + 50 * MICROSECOND,
    };
}

static void run_load(struct rig *rig, struct release *release, nanos length)
{
    const struct margins *margins = &release->margins;

    for (nanos end = clock_now() + length; clock_now() < end; empty_sink(rig)) {
        nanos boundary = on_grid(clock_now() + 2 * margins->lead, margins->epoch);

        sleep_until(boundary - margins->lead);
        for (int i = 0; i < RUN_EPOCHS; i++) {
            seal_batch(rig, margins->batch, boundary);
            boundary = release_batch(release, &rig->sender, &rig->batch, boundary) + margins->epoch;
        }
    }
}

/* Whether the kernel keeps other tasks off this CPU. The list reads like "2-3,6". */
static bool is_isolated(int cpu)
{
    FILE *file = fopen("/sys/devices/system/cpu/isolated", "re");
    char list[1024] = "", *end = list;
    bool found = false;

    if (!file)
        return false;
    for (char *at = fgets(list, sizeof list, file); at; at = *end == ',' ? end + 1 : NULL) {
        long first = strtol(at, &end, 10);
        long last = *end == '-' ? strtol(end + 1, &end, 10) : first;

        found |= end != at && cpu >= first && cpu <= last;
    }
    fclose(file);
    return found;
}

static void print_result(const struct release *release, bool own_core, bool gso, FILE *json)
{
    const struct margins *margins = &release->margins;
    bool late = release->late_batches > 0;

    fprintf(json, "{\"grade\":\"%s\",\"reasons\":[", own_core && !late ? "masked" : "best-effort");
    if (!own_core)
        fprintf(json, "\"it has no core of its own: isolate one (isolcpus) and name it\"%s",
                late ? "," : "");
    if (late)
        fprintf(json, "\"%" PRIu64 " of %" PRIu64 " batches were late under load\"",
                release->late_batches, release->batches);
    fputs("],", json);
    margins_print(margins, json);
    fprintf(json,
            ",\"cells_per_second\":%" PRIu64 ",\"gso\":%s,\"batches\":%" PRIu64
            ",\"late_batches\":%" PRIu64 ",\"release_error_ns\":",
            server_reservable(margins->batch, margins->epoch), gso ? "true" : "false",
            release->batches, release->late_batches);
    histogram_print(&release->errors, json);
    fputs("}\n", json);
}

bool probe_run(nanos length, int cpu, FILE *json, struct error *error)
{
    struct rig rig = {0};
    struct release release;
    cpu_set_t cpus;

    CPU_ZERO(&cpus);
    CPU_SET((size_t)MAX(cpu, 0), &cpus);
    if (cpu >= 0 && sched_setaffinity(0, sizeof cpus, &cpus) < 0)
        return failed(error, "cannot run on CPU %d: %s", cpu, strerror(errno));
    prctl(PR_SET_TIMERSLACK, 1);
    if (!rig_open(&rig, error))
        return false;
    bool own_core = is_isolated(cpu);
    struct margins margins = choose_margins(&rig, own_core);

    release_init(&release, &margins, true);
    run_load(&rig, &release, length);
    print_result(&release, own_core, rig.sender.gso, json);
    rig_close(&rig);
    return true;
}
