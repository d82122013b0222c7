/* Threads for work that would hold up the event loop, which must keep answering the host. */
#pragma once

#include "sockets/loop.h"

#include <pthread.h>

enum {
    CREW_SIZE = 4,
};

struct task {
    size_t bytes;                      /* how much work it is */
    void (*run)(struct task *task);    /* on one of the crew's threads */
    void (*finish)(struct task *task); /* on the loop's, afterwards */
    bool waiting;
    TAILQ_ENTRY(task) link;
};

struct crew {
    struct loop *loop;
    struct watch done_signal;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    TAILQ_HEAD(, task) waiting, done;
    struct hand {
        struct crew *crew;
        pthread_t thread;
        size_t bytes_max;
    } hands[CREW_SIZE];
    bool started, stopping;
};

/* The threads start with the first task. */
void crew_init(struct crew *crew, struct loop *loop);
/* Finishes the tasks that have begun. There must be no others. */
void crew_close(struct crew *crew);
void crew_add(struct crew *crew, struct task *task);
/* Fails if the task has begun, and it then finishes as usual. */
bool crew_withdraw(struct crew *crew, struct task *task);
