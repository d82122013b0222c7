#include "hypace/commands.h"
#include "hypace/control.h"
#include "hypace/memory.h"
#include "hypace/probe.h"
#include "io/privileges.h"
#include "io/program.h"
#include "tunnel/ipsec_mb.h"

#include <openssl/crypto.h>
#include <unistd.h>

static const char usage[] =
    "HyPace sends only what its schedules say.\n"
    "\n"
    "hypace run --control PATH [options]\n"
    "  --listen HOST:PORT     the UDP port of every service (127.0.0.1:4790)\n"
    "  --threads N            release threads (1)\n"
    "  --cpus A,B,...         a CPU for each of them\n"
    "  --epoch-us N, --batch N, --lead-us N, --input-delay-us N\n"
    "                         the margins, as hypace probe gives them\n"
    "  --user NAME            who to become after start-up (nobody, if started as root)\n"
    "  --no-gso               send each cell as its own message\n"
    "  --no-mask              send a batch as soon as it is sealed; this leaks\n"
    "\n"
    "hypace probe [--seconds S] [--cpu N]\n"
    "  grades this host and measures its margins\n";

struct run_options {
    struct daemon_options daemon;
    const char *listen, *control, *user;
};

static void parse_cpus(void *context, char *list)
{
    struct daemon_options *options = context;

    for (char *cpu; (cpu = strsep(&list, ","));) {
        if (options->cpu_count == THREADS_MAX)
            die("--cpus takes at most %d", THREADS_MAX);
        options->cpus[options->cpu_count++] = (int)option_number("--cpus", cpu, 0, CPU_SETSIZE - 1);
    }
}

static struct run_options parse_run(int argc, char **argv)
{
    struct run_options options = {.listen = "127.0.0.1:4790"};
    uint32_t threads = 1, batch = (uint32_t)default_margins.batch;
    uint32_t epoch_us = (uint32_t)(default_margins.epoch / MICROSECOND);
    uint32_t lead_us = (uint32_t)(default_margins.lead / MICROSECOND);
    uint32_t input_delay_us = (uint32_t)(default_margins.input_delay / MICROSECOND);
    bool no_gso = false, no_mask = false;
    const struct program_option known[] = {
        {"--listen", .text = &options.listen},
        {"--control", .text = &options.control},
        {"--user", .text = &options.user},
        {"--threads", .number = &threads, 1, THREADS_MAX},
        {"--cpus", .take = parse_cpus, &options.daemon},
        {"--epoch-us", .number = &epoch_us, 20, 100000},
        {"--batch", .number = &batch, 1, 4096},
        {"--lead-us", .number = &lead_us, 1, 100000},
        {"--input-delay-us", .number = &input_delay_us, 1, 100000},
        {"--no-gso", .flag = &no_gso},
        {"--no-mask", .flag = &no_mask},
        {0},
    };

    options_read(argc, argv, known, usage);
    options.daemon.threads = threads;
    options.daemon.margins = (struct margins){epoch_us * MICROSECOND, batch, lead_us * MICROSECOND,
                                              input_delay_us * MICROSECOND};
    options.daemon.gso = !no_gso;
    options.daemon.masked = !no_mask;
    if (!options.control)
        die("run needs --control PATH");
    if (input_delay_us < lead_us)
        die("--input-delay-us must be at least --lead-us, or inputs would come too late to use");
    return options;
}

static void run(int argc, char **argv)
{
    static struct daemon daemon;
    struct run_options options = parse_run(argc, argv);
    struct error error;
    int stop = stop_signals(), listener = -1;

    /* A control thread may still be using libcrypto when the process ends. */
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
    memory_init();
    if (!address_resolve(&options.daemon.listen, options.listen, 0, &error) ||
        !daemon_open(&daemon, &options.daemon, &error) ||
        (listener = control_listen(options.control, &error)) < 0 ||
        !privileges_drop(options.user, &error) || !daemon_start(&daemon, &error))
        die("%s", error.text);
    char *status = command_run(&daemon, (const uint8_t *)"status", strlen("status"), -1);

    puts(status);
    fflush(stdout);
    free(status);
    control_serve(&daemon, listener, stop);
    daemon_stop(&daemon);
    unlink(options.control);
}

static void probe(int argc, char **argv)
{
    const char *duration = "1";
    uint32_t cpu = CPU_SETSIZE;
    const struct program_option known[] = {
        {"--seconds", .text = &duration},
        {"--cpu", .number = &cpu, 0, CPU_SETSIZE - 1},
        {0},
    };
    struct error error;
    char *end;

    options_read(argc, argv, known, usage);
    double seconds = strtod(duration, &end);

    if (*end || !(seconds > 0 && seconds <= 3600))
        die("--seconds takes a number above 0 and up to 3600");
    if (!probe_run((nanos)(seconds * (double)SECOND), cpu == CPU_SETSIZE ? -1 : (int)cpu, stdout,
                   &error))
        die("%s", error.text);
}

int main(int argc, char **argv)
{
    static const struct program_verb verbs[] = {{"run", run}, {"probe", probe}, {0}};

    ipsec_mb_load();
    return program_run("hypace", verbs, usage, argc, argv);
}
