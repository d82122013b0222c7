#include "hypace/report.h"

#include "hypace/memory.h"
#include "io/clock.h"

#include <inttypes.h>

static void print_number(FILE *json, const char *name, uint64_t number)
{
    fprintf(json, ",\"%s\":%" PRIu64, name, number);
}

static void print_flag(FILE *json, const char *name, bool flag)
{
    fprintf(json, ",\"%s\":%s", name, flag ? "true" : "false");
}

struct totals {
    struct margins margins; /* the widest in force */
    struct histogram errors, work;
    uint64_t tunnels, batches, late_batches, late_inputs, refused;
    bool gso;
};

static void add_worker(struct worker *worker, void *argument)
{
    struct totals *totals = argument;
    const struct service *service;

    TAILQ_FOREACH (service, &worker->server.services, link)
        totals->tunnels += service_live_count(service);
    if (worker->release.margins.lead > totals->margins.lead)
        totals->margins = worker->release.margins;
    histogram_merge(&totals->errors, &worker->release.errors);
    histogram_merge(&totals->work, &worker->work);
    totals->batches += worker->release.batches;
    totals->late_batches += worker->release.late_batches;
    totals->late_inputs += worker->late_inputs;
    totals->refused += worker->server.refused;
    totals->gso &= worker->udp.gso;
}

void report_status(struct daemon *daemon, FILE *json)
{
    const struct daemon_options *options = &daemon->options;
    struct totals totals = {.refused = daemon->strangers, .gso = true};
    char endpoint[ADDRESS_TEXT_MAX];
    uint64_t reserved = 0;

    for (size_t i = 0; i < options->threads; i++) {
        worker_call(&daemon->workers[i], add_worker, &totals);
        reserved += daemon_reserved(daemon, &daemon->workers[i]);
    }
    fprintf(json, ",\"endpoint\":\"%s\",\"boot\":\"%016" PRIx64 "\",",
            address_text(&options->listen, endpoint), daemon->boot);
    margins_print(&totals.margins, json);
    print_number(json, "threads", options->threads);
    print_number(json, "services", daemon->service_count);
    print_number(json, "tunnels", totals.tunnels);
    print_number(json, "cells_per_second",
                 options->threads *
                     server_reservable(options->margins.batch, options->margins.epoch));
    print_number(json, "reserved_cells_per_second", reserved);
    print_flag(json, "gso", totals.gso);
    print_flag(json, "masked", options->masked);
    print_flag(json, "memory_locked", memory_locked());
    print_number(json, "batches", totals.batches);
    print_number(json, "late_batches", totals.late_batches);
    print_number(json, "late_inputs", totals.late_inputs);
    print_number(json, "refused_datagrams", totals.refused);
    fputs(",\"release_error_ns\":", json);
    histogram_print(&totals.errors, json);
    fputs(",\"work_ns\":", json);
    histogram_print(&totals.work, json);
}

struct reading {
    struct hosted *hosted;
    struct meter meter;
    size_t tunnels, public_tunnels, exchanges;
    bool guest_seen;
    nanos guest_silent;
};

static void read_meter(struct worker *worker, void *argument)
{
    struct reading *reading = argument;

    (void)worker;
    reading->meter = reading->hosted->service.meter;
    reading->tunnels = service_live_count(&reading->hosted->service);
    reading->public_tunnels = reading->hosted->service.public_admission.has.live;
    reading->exchanges = reading->hosted->service.exchanges.count;
    reading->guest_seen = guest_seen(&reading->hosted->guest);
    reading->guest_silent = guest_probe(&reading->hosted->guest, clock_now());
}

static void print_traffic(FILE *json, const struct traffic *traffic, const char *way)
{
    fprintf(json,
            "\"wire_bytes_%s\":%" PRIu64 ",\"payload_bytes_%s\":%" PRIu64
            ",\"padding_bytes_%s\":%" PRIu64 ",\"resent_bytes_%s\":%" PRIu64
            ",\"protocol_bytes_%s\":%" PRIu64,
            way, traffic_wire(traffic), way, traffic->payload, way, traffic->padding, way,
            traffic->resent, way, traffic->protocol);
}

static void print_checksum(FILE *json, const struct schedule_db *db)
{
    if (!db->file) {
        fputs("null", json);
        return;
    }
    fputc('"', json);
    for (size_t i = 0; i < CHECKSUM_SIZE; i++)
        fprintf(json, "%02x", db->checksum[i]);
    fputc('"', json);
}

void report_usage(struct hosted *hosted, FILE *json)
{
    struct reading reading = {.hosted = hosted};

    worker_call(hosted->worker, read_meter, &reading);
    fprintf(json, ",\"meter\":\"%016" PRIx64 "\",\"schedules\":", hosted->meter_id);
    print_checksum(json, &hosted->service.db);
    print_number(json, "keys", hosted->keyring.count);
    print_flag(json, "public", hosted->service.is_public);
    print_number(json, "tunnels", reading.tunnels);
    print_number(json, "public_tunnels", reading.public_tunnels);
    print_number(json, "exchanges", reading.exchanges);
    print_flag(json, "guest_seen", reading.guest_seen);
    print_number(json, "guest_silent_ms", (uint64_t)(reading.guest_silent / MILLISECOND));
    fputs(",\"counters\":{", json);
    print_traffic(json, &reading.meter.out, "out");
    fputc(',', json);
    print_traffic(json, &reading.meter.in, "in");
#define PRINT(name) print_number(json, #name, reading.meter.name);
    LEDGER(PRINT)
#undef PRINT
    fputc('}', json);
}
