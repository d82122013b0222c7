/* The running HyPace: its release threads, its greeter and its services. */
#pragma once

#include "hypace/worker.h"

enum {
    THREADS_MAX = 64,
    SERVICES_MAX = 900, /* their names fit one answer */
};

struct daemon_options {
    struct address listen;
    size_t threads;
    int cpus[THREADS_MAX];
    size_t cpu_count;
    struct margins margins;
    bool gso, masked;
};

struct daemon {
    struct daemon_options options;
    uint64_t boot;
    struct worker *workers;
    int knocks[2];
    pthread_t greeter;

    /* Whoever holds it may read the services' settings and keys, and call the workers. */
    pthread_mutex_t lock;
    TAILQ_HEAD(hosted_list, hosted) services;
    size_t service_count;
    uint64_t strangers;
    uint64_t knocks_seen[1 << 14]; /* the start of the ephemeral key of recent ones */
};

/* Opening takes the port, and may need privileges. Starting makes the threads. */
bool daemon_open(struct daemon *daemon, const struct daemon_options *options, struct error *error);
bool daemon_start(struct daemon *daemon, struct error *error);
/* Wipes every key, and keeps the lock, so that no command runs afterwards. */
void daemon_stop(struct daemon *daemon);

/* The lock must be held for these. */
struct hosted *daemon_find(const struct daemon *daemon, const char *name);
uint64_t daemon_reserved(const struct daemon *daemon, const struct worker *worker);
bool daemon_put(struct daemon *daemon, const char *name, const struct settings *settings,
                struct error *error);
void daemon_remove(struct daemon *daemon, struct hosted *hosted);
