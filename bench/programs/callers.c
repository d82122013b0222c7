/* Clients with no HTTP around them.
 *
 *   callers load CONFIG CALLS SECONDS   keeps CALLS calls running; prints the bytes of whole
 *                                       responses and the number of failures
 *   callers readers CONFIG N SECONDS    keeps a call running in each of N tunnels; prints the
 *                                       failures, and the mean milliseconds that a call took
 *   callers idle CONFIG TUNNELS         makes that many tunnels, and leaves them to the host
 */
#include "connect/link.h"
#include "io/clock.h"
#include "io/program.h"

#include <inttypes.h>
#include <malloc.h>
#include <math.h>
#include <stdio.h>

enum {
    GROUP = 64,
};

/* Time for the window to open and the buffers to be touched. */
#define WARM_UP SECOND
#define READER_ROUND (2 * MILLISECOND)
#define STAGGER (7 * MILLISECOND)

static void open_link(struct link *link, const char *config)
{
    struct error error;

    if (!link_open(link, &(struct link_options){.config = config, .gso = true}, &error))
        die("%s", error.text);
}

static void begin(struct link *link, struct call *call)
{
    call_free(call);
    client_call(&link->driver.client, call, (uint8_t[REQUEST_PREFIX_SIZE]){1}, "", 0, clock_now());
}

static void load(const char *config, uint32_t count, nanos length)
{
    static struct call calls[CLIENT_EXCHANGES_MAX];
    static struct link link;
    nanos start = clock_now() + WARM_UP;
    uint64_t bytes = 0, failures = 0;
    uint32_t begun = 0;

    open_link(&link, config);
    for (nanos now; (now = clock_now()) < start + length;) {
        bool await_datagram = false;

        /* Calls that began together would end together, and leave the tunnel idle between. */
        if (begun < count && now >= start - WARM_UP + begun * STAGGER)
            begin(&link, &calls[begun++]);
        nanos deadline = link_pump(&link, &await_datagram);

        for (struct call *call; (call = driver_take_done(&link.driver)); begin(&link, call)) {
            bytes += now >= start && call->verdict == VERDICT_OK ? call->body_size : 0;
            failures += now >= start && call->verdict != VERDICT_OK;
            deadline = now;
        }
        link_wait(&link, deadline, await_datagram);
    }
    printf("%" PRIu64 " %" PRIu64 "\n", bytes, failures);
}

/* One thread looks in on each tunnel in turn. Their first calls are spread over two seconds. */
static void readers(const char *config, uint32_t count, nanos length)
{
    struct reader {
        struct link link;
        struct call call;
        nanos began;
    } *all = must(calloc(count, sizeof *all));
    uint64_t failures = 0, calls = 0;
    nanos start = clock_now(), total = 0;
    uint32_t opened = 0;

    for (nanos now; (now = clock_now()) < start + 2 * SECOND + length;
         sleep_until(now + READER_ROUND)) {
        for (; opened < count && now >= start + 2 * SECOND * opened / count; opened++) {
            open_link(&all[opened].link, config);
            begin(&all[opened].link, &all[opened].call);
        }
        for (struct reader *each = all; each < all + opened; each++) {
            link_pump(&each->link, &(bool){false});
            if (!driver_take_done(&each->link.driver))
                continue;
            failures += each->call.verdict != VERDICT_OK;
            calls += each->began != 0;
            total += each->began ? now - each->began : 0;
            each->began = now;
            begin(&each->link, &each->call);
        }
    }
    printf("%" PRIu64 " %.1f\n", failures, calls ? (double)total / (double)calls / 1e6 : INFINITY);
    exit(EXIT_SUCCESS);
}

static void connect_group(struct link *links, uint32_t count)
{
    for (uint32_t settled = 0; settled < count; sleep_until(clock_now() + ACK_GRID)) {
        settled = 0;
        for (struct link *link = links; link < links + count; link++) {
            link_pump(link, &(bool){false});
            if (link->driver.client.failures)
                die("%s", verdict_text(VERDICT_UNREACHABLE));
            settled +=
                link->driver.client.connected && TAILQ_EMPTY(&link->driver.client.tunnel.sending);
        }
    }
}

static void idle(const char *config, uint32_t count)
{
    static struct link links[GROUP];

    for (uint32_t group; (group = MIN(count, GROUP)); count -= group) {
        for (uint32_t i = 0; i < group; i++)
            open_link(&links[i], config);
        connect_group(links, group);
        for (uint32_t i = 0; i < group; i++)
            link_close(&links[i]);
    }
}

int main(int argc, char **argv)
{
    /* As in gpace connect. */
    mallopt(M_MMAP_THRESHOLD, 32 * MIB);
    mallopt(M_TRIM_THRESHOLD, 128 * MIB);
    if (argc == 5 && strcmp(argv[1], "load") == 0)
        load(argv[2], option_number("CALLS", argv[3], 1, CLIENT_EXCHANGES_MAX),
             option_number("SECONDS", argv[4], 1, 600) * SECOND);
    else if (argc == 5 && strcmp(argv[1], "readers") == 0)
        readers(argv[2], option_number("N", argv[3], 1, 65536),
                option_number("SECONDS", argv[4], 1, 600) * SECOND);
    else if (argc == 4 && strcmp(argv[1], "idle") == 0)
        idle(argv[2], option_number("TUNNELS", argv[3], 0, 65536));
    else
        die("say load CONFIG CALLS SECONDS, readers CONFIG N SECONDS, or idle CONFIG TUNNELS");
    return EXIT_SUCCESS;
}
