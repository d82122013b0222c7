#include "serve/pages/crew.h"

#include "io/text.h"

#include <sys/eventfd.h>

/* Each thread takes tasks up to its own size. So a small page never waits behind a huge one, and
 * only one huge page at a time takes the memory that parsing it needs. */
static const size_t bytes_max[CREW_SIZE] = {64 * KIB, 256 * KIB, MIB, SIZE_MAX};

/* Returns NULL when the crew stops. The lock is held. */
static struct task *await_task(struct hand *hand)
{
    struct crew *crew = hand->crew;
    struct task *task;

    for (; !crew->stopping; pthread_cond_wait(&crew->wake, &crew->lock))
        TAILQ_FOREACH (task, &crew->waiting, link)
            if (task->bytes <= hand->bytes_max)
                return task;
    return NULL;
}

static void *work(void *argument)
{
    struct hand *hand = argument;
    struct crew *crew = hand->crew;

    pthread_mutex_lock(&crew->lock);
    for (struct task *task; (task = await_task(hand));) {
        TAILQ_REMOVE(&crew->waiting, task, link);
        task->waiting = false;
        pthread_mutex_unlock(&crew->lock);
        task->run(task);
        pthread_mutex_lock(&crew->lock);
        TAILQ_INSERT_TAIL(&crew->done, task, link);
        eventfd_write(crew->done_signal.fd, 1);
    }
    pthread_mutex_unlock(&crew->lock);
    return NULL;
}

static struct task *take_done(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    struct task *task = TAILQ_FIRST(&crew->done);

    if (task)
        TAILQ_REMOVE(&crew->done, task, link);
    pthread_mutex_unlock(&crew->lock);
    return task;
}

static void finish_done(struct watch *watch)
{
    struct crew *crew = CONTAINER_OF(watch, struct crew, done_signal);

    eventfd_read(watch->fd, &(eventfd_t){0});
    for (struct task *task; (task = take_done(crew));)
        task->finish(task);
}

void crew_init(struct crew *crew, struct loop *loop)
{
    *crew =
        (struct crew){loop, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&crew->waiting);
    TAILQ_INIT(&crew->done);
    crew->done_signal = (struct watch){eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), 0, finish_done};
    loop_want(loop, &crew->done_signal, EPOLLIN);
}

static void start(struct crew *crew)
{
    for (size_t i = 0; i < CREW_SIZE; i++) {
        crew->hands[i] = (struct hand){crew, .bytes_max = bytes_max[i]};
        int status = pthread_create(&crew->hands[i].thread, NULL, work, &crew->hands[i]);

        if (status)
            die("cannot start a thread: %s", strerror(status));
    }
    crew->started = true;
}

void crew_close(struct crew *crew)
{
    pthread_mutex_lock(&crew->lock);
    crew->stopping = true;
    pthread_cond_broadcast(&crew->wake);
    pthread_mutex_unlock(&crew->lock);
    for (size_t i = 0; crew->started && i < CREW_SIZE; i++)
        pthread_join(crew->hands[i].thread, NULL);
    finish_done(&crew->done_signal);
    loop_close(crew->loop, &crew->done_signal);
}

void crew_add(struct crew *crew, struct task *task)
{
    if (!crew->started)
        start(crew);
    pthread_mutex_lock(&crew->lock);
    task->waiting = true;
    TAILQ_INSERT_TAIL(&crew->waiting, task, link);
    pthread_cond_broadcast(&crew->wake);
    pthread_mutex_unlock(&crew->lock);
}

bool crew_withdraw(struct crew *crew, struct task *task)
{
    pthread_mutex_lock(&crew->lock);
    bool was_waiting = task->waiting;

    if (was_waiting)
        TAILQ_REMOVE(&crew->waiting, task, link);
    task->waiting = false;
    pthread_mutex_unlock(&crew->lock);
    return was_waiting;
}
