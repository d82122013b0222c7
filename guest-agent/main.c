#include "connect/connect.h"
#include "io/program.h"
#include "reader/video/ladder.h"
#include "serve/blur.h"
#include "serve/pack.h"
#include "serve/serve.h"

static const char usage[] =
    "gpace carries a client's and a guest's traffic to and from HyPace.\n"
    "\n"
    "gpace connect --config FILE --listen HOST:PORT [options]\n"
    "  --endpoint HOST:PORT   in place of the config's endpoint and its gateway\n"
    "  --wait                 keep trying the first handshake\n"
    "  --duration SECONDS     constant mode: a shorter session than the service's\n"
    "  --cipher NAME          aes-gcm, or chacha20-poly1305 for a processor with no AES unit\n"
    "  --socket-buffer BYTES  a smaller socket buffer than the system allows\n"
    "  --no-gso               send each cell as its own message\n"
    "  --video-step-down N    play the rendition that is N below a title's best\n"
    "  --no-video-clock       let a player set the pace and the rendition. This leaks the title\n"
    "\n"
    "gpace serve --upstream HOST:PORT|unix:PATH [options]\n"
    "  --ring FILE            in place of this virtual machine's ivshmem device or grant pages\n"
    "  --releases DIR         a published site's releases, with the files that were packed ahead\n"
    "\n"
    "gpace pack [options]\n"
    "  Packs a published site's files ahead, for the host agent. Each line of standard input\n"
    "  holds a media type, a target and a file.\n"
    "  --origins A,B          the service's public origins\n"
    "  --allow A,B            the foreign origins that its pages may load from\n"
    "\n"
    "gpace blur --bits N [options] -- COMMAND...\n"
    "  Runs COMMAND while the host zeroes N low bits of every guest's clock.\n"
    "  --limit-ms MS          when the request lapses by itself; 10000 unless given\n"
    "  --ring FILE            in place of this virtual machine's ivshmem device\n";

static void choose_suite(void *suite, char *name)
{
    bool is_chacha = strcmp(name, "chacha20-poly1305") == 0;

    if (!is_chacha && strcmp(name, "aes-gcm") != 0)
        die("--cipher takes aes-gcm or chacha20-poly1305");
    *(enum suite *)suite = is_chacha ? SUITE_CHACHA_POLY : SUITE_AES_GCM;
}

static void run_connect(int argc, char **argv)
{
    struct connect_options options = {0};
    bool no_gso = false;
    const struct program_option known[] = {
        {"--config", .text = &options.link.config},
        {"--listen", .text = &options.listen},
        {"--endpoint", .text = &options.link.endpoint},
        {"--duration", .number = &options.link.duration_s, 1, UINT32_MAX},
        {"--cipher", .take = choose_suite, &options.link.suite},
        {"--socket-buffer", .number = &options.link.socket_buffer, 65536, 8 << 20},
        {"--wait", .flag = &options.wait},
        {"--no-gso", .flag = &no_gso},
        {"--video-step-down", .number = &options.reader.video_step_down, 0, LADDER_STEP_MAX},
        {"--no-video-clock", .flag = &options.reader.no_video_clock},
        {0},
    };
    struct error error;

    options_read(argc, argv, known, usage);
    options.link.gso = !no_gso;
    if (!options.link.config || !options.listen)
        die("connect needs --config FILE and --listen HOST:PORT");
    if (!connect_run(&options, &error))
        die("%s", error.text);
}

static void run_serve(int argc, char **argv)
{
    const char *ring = NULL, *upstream = NULL, *releases = NULL;
    const struct program_option known[] = {
        {"--ring", .text = &ring},
        {"--upstream", .text = &upstream},
        {"--releases", .text = &releases},
        {0},
    };
    struct error error;

    options_read(argc, argv, known, usage);
    if (!upstream)
        die("serve needs --upstream HOST:PORT");
    if (!serve_run(ring, upstream, releases, &error))
        die("%s", error.text);
}

static void run_pack(int argc, char **argv)
{
    const char *origins = "", *allowed = "";
    const struct program_option known[] = {
        {"--origins", .text = &origins},
        {"--allow", .text = &allowed},
        {0},
    };
    struct error error;

    options_read(argc, argv, known, usage);
    if (!pack_run(origins, allowed, &error))
        die("%s", error.text);
}

/* Ends the program with the command's status, if the request was in force throughout. */
static void run_blur(int argc, char **argv)
{
    uint32_t bits = 0, limit_ms = 10000;
    const char *ring = NULL;
    const struct program_option known[] = {
        {"--bits", .number = &bits, 1, BLUR_BITS_MAX},
        {"--limit-ms", .number = &limit_ms, 1, UINT32_MAX},
        {"--ring", .text = &ring},
        {0},
    };
    char **command = options_split(&argc, argv);
    struct error error;
    int status;

    options_read(argc, argv, known, usage);
    if (!bits || !command[0])
        die("blur needs --bits N, and a command after --");
    if (!blur_run(ring, bits, limit_ms, command, &status, &error))
        die("%s", error.text);
    exit(status);
}

int main(int argc, char **argv)
{
    static const struct program_verb verbs[] = {{"connect", run_connect},
                                                {"serve", run_serve},
                                                {"pack", run_pack},
                                                {"blur", run_blur},
                                                {0}};

    return program_run("gpace", verbs, usage, argc, argv);
}
