/* A release thread: it owns one socket and some services, and runs their epochs. */
#pragma once

#include "hypace/guest.h"
#include "hypace/release.h"

#include <pthread.h>

enum {
    SERVICE_NAME_MAX = 64,
};

/* A service as the daemon holds it. Its worker alone changes `service` and `guest`. */
struct hosted {
    TAILQ_ENTRY(hosted) link;
    char name[SERVICE_NAME_MAX + 1];
    uint64_t meter_id;
    struct worker *worker;
    struct keyring keyring;
    uint8_t stamp_key[KEY_SIZE]; /* while the service is public */
    struct service service;
    struct guest guest;
    /* When it may next answer a knock that was seen before: a key holder's, and a public one. */
    nanos repeat_clock, public_repeat_clock;
    uint64_t polled_bytes; /* on the wire when the guest was last polled */
};

/* A knock on its way to the greeter. The datagram's bytes follow it. */
struct knock_note {
    struct datagram datagram;
    bool again;
};

typedef void job_fn(struct worker *worker, void *argument);

struct worker {
    pthread_t thread;
    struct udp udp;
    struct server server;
    struct batch batch;
    struct release release;
    nanos last_boundary;
    uint64_t late_inputs;
    struct histogram work; /* from the start of an epoch's work until its batch is sealed */
    int knocks;            /* the greeter's socket */

    int wake;
    _Atomic(job_fn *) job;
    void *argument;
    sem_t job_done;
    bool stopping;
};

/* The socket must be open. `cpu` is -1 for any. */
void worker_init(struct worker *worker, uint8_t number, const struct margins *margins, bool masked,
                 int knocks);
bool worker_start(struct worker *worker, int cpu, struct error *error);
void worker_stop(struct worker *worker);
/* Runs `job` on the worker, between epochs, and waits for it. One caller at a time. */
void worker_call(struct worker *worker, job_fn *job, void *argument);
