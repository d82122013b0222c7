#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

/* Starts a thread that takes no signals, since they belong to the program's own threads. */
static inline pthread_t background_start(void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    pthread_t thread;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (pthread_create(&thread, NULL, run, argument) != 0)
        abort();
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return thread;
}
