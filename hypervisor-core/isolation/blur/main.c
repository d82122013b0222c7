#include "io/clock.h"
#include "io/privileges.h"
#include "io/program.h"
#include "isolation/blur/arbiter.h"
#include "isolation/orders/orders.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

/* A guest cannot wake its host, so hyblur polls. The pause doubles while no new request comes. */
#define FIRST_PAUSE (50 * MICROSECOND)
#define LONGEST_PAUSE MILLISECOND

enum verb {
    VERB_ADD = 1, /* with the guest's ring, and its allowance in nanoseconds */
    VERB_REPORT,  /* with its allowance; the reply is what it has used since the last report */
    VERB_REMOVE,  /* the same reply */
    VERB_SETTLE,  /* every guest that outlived the last hyblur has been added */
};

static const char usage[] =
    "hyblur grants guests' requests for time blurring. The host agent runs it.\n"
    "\n"
    "hyblur --board FILE --cap BITS\n"
    "  --board FILE   the byte that every guest's QEMU reads\n"
    "  --cap BITS     the most that a guest is granted\n";

static struct asker *find(const struct arbiter *arbiter, uint32_t number)
{
    struct asker *asker;

    LIST_FOREACH (asker, &arbiter->askers, link)
        if (asker->number == number)
            break;
    return asker;
}

static bool add(struct arbiter *arbiter, uint32_t number, int fd, nanos allowance,
                struct error *error)
{
    struct ring_header *header =
        mmap(NULL, RING_HEADER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (header == MAP_FAILED)
        return failed(error, "cannot map the guest's ring: %s", strerror(errno));
    struct asker *asker = NEW(struct asker);

    asker->number = number;
    asker->slots = header->blur;
    arbiter_add(arbiter, asker, allowance);
    return true;
}

static void drop(struct asker *asker)
{
    arbiter_remove(asker);
    munmap(CONTAINER_OF(asker->slots, struct ring_header, blur), RING_HEADER_SIZE);
    free(asker);
}

static bool carry_out(void *context, const struct order *order, int fd, uint64_t *value,
                      struct error *error)
{
    struct arbiter *arbiter = context;
    struct asker *asker = find(arbiter, order->guest);
    nanos allowance = (nanos)MIN(order->values[0], (uint64_t)NEVER);

    if (order->verb == VERB_ADD && !asker)
        return add(arbiter, order->guest, fd, allowance, error);
    if (order->verb == VERB_SETTLE) {
        arbiter->inherited = 0;
        return true;
    }
    if (!asker || (order->verb != VERB_REPORT && order->verb != VERB_REMOVE))
        return failed(error, "order %u does not apply to guest %u", order->verb, order->guest);
    *value = (uint64_t)asker_report(asker, allowance);
    if (order->verb == VERB_REMOVE)
        drop(asker);
    return true;
}

static void run(struct arbiter *arbiter)
{
    int stop_fd = stop_signals();
    nanos now, pause = LONGEST_PAUSE;

    do {
        now = clock_now();
        pause = arbiter_step(arbiter, now) ? FIRST_PAUSE : earlier(2 * pause, LONGEST_PAUSE);
    } while (orders_await(LIST_EMPTY(&arbiter->askers) ? NEVER : now + pause, stop_fd, carry_out,
                          arbiter));
    for (struct asker *asker = LIST_FIRST(&arbiter->askers), *next; asker; asker = next) {
        next = LIST_NEXT(asker, link);
        drop(asker);
    }
    /* The last step keeps the inherited bits, because guests that were never added back still rely
     * on them. */
    arbiter_step(arbiter, clock_now());
}

static _Atomic uint8_t *map_board(const char *path)
{
    int fd = open(path, O_RDWR | O_CLOEXEC);
    void *board = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (board == MAP_FAILED)
        die("cannot map the board %s: %s", path, strerror(errno));
    close(fd);
    return board;
}

int main(int argc, char **argv)
{
    const char *board = NULL;
    uint32_t cap = 0;
    const struct program_option known[] = {
        {"--board", .text = &board},
        {"--cap", .number = &cap, 1, BLUR_BITS_MAX},
        {0},
    };
    struct error error;

    options_read(argc, argv, known, usage);
    if (!board || !cap)
        die("give --board FILE and --cap BITS");
    struct arbiter arbiter = {.board = map_board(board), .cap = (uint8_t)cap};

    if (!privileges_drop(NULL, &error))
        die("%s", error.text);
    arbiter.inherited = atomic_load(arbiter.board);
    run(&arbiter);
    return EXIT_SUCCESS;
}
