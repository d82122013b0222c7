#include "serve/blur.h"

#include "io/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND
#define ANSWER_TIMEOUT (3 * SECOND)

/* A slot belongs to whoever has locked its byte of the file, so the kernel frees a dead one's. */
static bool take_slot(struct blur *blur, struct error *error)
{
    struct ring_header *header = blur->region.memory;

    for (int i = 0; i < BLUR_SLOTS; i++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = i, .l_len = 1};

        if (fcntl(blur->region.fd, F_OFD_SETLK, &lock) == 0) {
            blur->slot = &header->blur[i];
            return true;
        }
        if (errno != EAGAIN)
            return failed(error, "cannot lock a slot of the ring: %s", strerror(errno));
    }
    return failed(error, "all %d slots for blurring are in use. Close a handle", BLUR_SLOTS);
}

static void ask(struct blur *blur, unsigned bits, uint32_t limit_ms)
{
    uint32_t previous = blur_unpack(atomic_load(&blur->slot->request)).serial;
    uint64_t request = blur_pack((struct blur_word){previous + 1, (uint8_t)bits, limit_ms});

    blur->serial = blur_unpack(request).serial;
    atomic_store(&blur->slot->request, request);
}

bool blur_open(struct blur *blur, const char *path, struct error *error)
{
    *blur = (struct blur){0};
    if (!region_is_file(path))
        return failed(error, "there is no ivshmem device. Only a guest under QEMU can blur");
    if (!region_open(&blur->region, path, error))
        return false;
    if (!take_slot(blur, error)) {
        region_close(&blur->region);
        return false;
    }
    ask(blur, 0, 0);
    return true;
}

void blur_close(struct blur *blur)
{
    ask(blur, 0, 0);
    region_close(&blur->region);
}

static struct blur_word read_answer(const struct blur *blur)
{
    struct blur_word answer = blur_unpack(atomic_load(&blur->slot->answer));

    return answer.serial == blur->serial ? answer : (struct blur_word){0};
}

static const char *explain(uint32_t outcome)
{
    switch (outcome) {
    case BLUR_UNANSWERED:
    case BLUR_RETRACTED:
        return "no request for blurring is in force";
    case BLUR_EXPIRED:
        return "the request for blurring reached its limit. Give it a longer one";
    case BLUR_SPENT:
        return "the instance has spent its time for blurring. It gets more at midnight, UTC";
    default:
        return "the host withdrew the blurring. Ask again";
    }
}

unsigned blur_in_force(const struct blur *blur, struct error *error)
{
    struct blur_word answer = read_answer(blur);

    if (answer.value == BLUR_IN_FORCE)
        return answer.bits;
    return failed(error, "%s", explain(answer.value));
}

unsigned blur_request(struct blur *blur, unsigned bits, uint32_t limit_ms, struct error *error)
{
    nanos deadline = clock_now() + ANSWER_TIMEOUT;

    if (bits < 1 || bits > BLUR_BITS_MAX || !limit_ms)
        return failed(error, "ask for 1 to %d bits, and for at least 1 ms", BLUR_BITS_MAX);
    ask(blur, bits, limit_ms);
    for (nanos pause = FIRST_PAUSE; read_answer(blur).value == BLUR_UNANSWERED;
         pause = earlier(2 * pause, LONGEST_PAUSE)) {
        if (clock_now() >= deadline) {
            ask(blur, 0, 0);
            return failed(error, "the host did not answer. Does the instance have time_blurring?");
        }
        sleep_until(clock_now() + pause);
    }
    return blur_in_force(blur, error);
}

bool blur_retract(struct blur *blur, struct error *error)
{
    bool held = blur_in_force(blur, error);

    ask(blur, 0, 0);
    return held;
}

static bool run_to_end(char **command, int *status, struct error *error)
{
    pid_t child;
    int ending, cause = posix_spawnp(&child, command[0], NULL, NULL, command, environ);

    if (cause || waitpid(child, &ending, 0) < 0)
        return failed(error, "cannot run %s: %s", command[0], strerror(cause ? cause : errno));
    *status = WIFEXITED(ending) ? WEXITSTATUS(ending) : 128 + WTERMSIG(ending);
    return true;
}

bool blur_run(const char *path, unsigned bits, uint32_t limit_ms, char **command, int *status,
              struct error *error)
{
    struct blur blur;

    if (!blur_open(&blur, path, error))
        return false;
    unsigned granted = blur_request(&blur, bits, limit_ms, error);

    if (granted && granted < bits)
        say("the host allows only %u bits", granted);
    bool covered = granted && run_to_end(command, status, error) && blur_retract(&blur, error);

    blur_close(&blur);
    return covered;
}
