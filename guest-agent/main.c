#include "connect/connect.h"
#include "io/program.h"
#include "reader/video/ladder.h"
#include "serve/blur.h"
#include "serve/serve.h"

#include <stdio.h>

static const char usage[] =
    "gpace carries a client's and a guest's traffic to and from HyPace.\n"
    "\n"
    "gpace connect --config FILE --listen HOST:PORT [options]\n"
    "  --endpoint HOST:PORT   in place of the config's\n"
    "  --wait                 keep trying the first handshake\n"
    "  --duration SECONDS     constant mode: a shorter session than the service's\n"
    "  --no-gso               send each cell as its own message\n"
    "  --video-step-down N    play the rendition that is N below a title's best\n"
    "  --no-video-clock       let a player set the pace and the rendition. This leaks the title\n"
    "\n"
    "gpace serve --upstream HOST:PORT|unix:PATH [options]\n"
    "  --ring FILE            in place of this virtual machine's ivshmem device or grant pages\n"
    "\n"
    "gpace blur --bits N [options] -- COMMAND...\n"
    "  Runs COMMAND while the host zeroes N low bits of every guest's clock.\n"
    "  --limit-ms MS          when the request lapses by itself; 10000 unless given\n"
    "  --ring FILE            in place of this virtual machine's ivshmem device\n";

static bool run_connect(int argc, char **argv, struct error *error)
{
    static const struct option known[] = {
        {"config", required_argument, NULL, 'c'},
        {"listen", required_argument, NULL, 'l'},
        {"endpoint", required_argument, NULL, 'e'},
        {"duration", required_argument, NULL, 'd'},
        {"wait", no_argument, NULL, 'w'},
        {"no-gso", no_argument, NULL, 'G'},
        {"video-step-down", required_argument, NULL, 's'},
        {"no-video-clock", no_argument, NULL, 'V'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    struct connect_options options = {.link.gso = true};

    for (int option; (option = next_option(argc, argv, known, usage)) != -1;) {
        if (option == 'c')
            options.link.config = optarg;
        else if (option == 'l')
            options.listen = optarg;
        else if (option == 'e')
            options.link.endpoint = optarg;
        else if (option == 'd')
            options.link.duration_s = option_number("--duration", optarg, 1, UINT32_MAX);
        else if (option == 'w')
            options.wait = true;
        else if (option == 's')
            options.reader.video_step_down =
                option_number("--video-step-down", optarg, 0, LADDER_STEP_MAX);
        else if (option == 'V')
            options.reader.no_video_clock = true;
        else
            options.link.gso = false;
    }
    if (!options.link.config || !options.listen)
        return failed(error, "connect needs --config FILE and --listen HOST:PORT");
    return connect_run(&options, error);
}

static bool run_serve(int argc, char **argv, struct error *error)
{
    static const struct option known[] = {
        {"ring", required_argument, NULL, 'r'},
        {"upstream", required_argument, NULL, 'u'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    const char *ring = NULL, *upstream = NULL;

    for (int option; (option = next_option(argc, argv, known, usage)) != -1;)
        *(option == 'r' ? &ring : &upstream) = optarg;
    if (!upstream)
        return failed(error, "serve needs --upstream HOST:PORT");
    return serve_run(ring, upstream, error);
}

/* Ends the program with the command's status, if the request was in force throughout. */
static bool run_blur(int argc, char **argv, struct error *error)
{
    static const struct option known[] = {
        {"bits", required_argument, NULL, 'b'},
        {"limit-ms", required_argument, NULL, 'l'},
        {"ring", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    uint32_t bits = 0, limit_ms = 10000;
    const char *ring = NULL;
    int own = 0, status;

    while (own < argc && strcmp(argv[own], "--") != 0)
        own++;
    for (int option; (option = next_option(own, argv, known, usage)) != -1;) {
        if (option == 'b')
            bits = option_number("--bits", optarg, 1, BLUR_BITS_MAX);
        else if (option == 'l')
            limit_ms = option_number("--limit-ms", optarg, 1, UINT32_MAX);
        else
            ring = optarg;
    }
    if (!bits || own + 1 >= argc)
        return failed(error, "blur needs --bits N, and a command after --");
    if (!blur_run(ring, bits, limit_ms, argv + own + 1, &status, error))
        return false;
    exit(status);
}

static bool run(const char *verb, int argc, char **argv, struct error *error)
{
    if (strcmp(verb, "connect") == 0)
        return run_connect(argc, argv, error);
    if (strcmp(verb, "serve") == 0)
        return run_serve(argc, argv, error);
    if (strcmp(verb, "blur") == 0)
        return run_blur(argc, argv, error);
    if (strcmp(verb, "--version") == 0)
        puts("gpace " EVENWIRE_VERSION);
    else if (strcmp(verb, "--help") == 0 || strcmp(verb, "-h") == 0)
        fputs(usage, stdout);
    else
        return failed(error, "say connect, serve or blur. See gpace --help");
    return true;
}

int main(int argc, char **argv)
{
    struct error error;

    if (!run(argc > 1 ? argv[1] : "", argc - 1, argv + 1, &error))
        die("%s", error.text);
    return EXIT_SUCCESS;
}
