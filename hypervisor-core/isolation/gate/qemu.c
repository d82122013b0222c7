#include "isolation/gate/qemu.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* A guest can stop its own clock, and would then never come to its segment's end. */
enum {
    SEGMENT_SECONDS_MAX = 120,
};

struct command {
    char *words[256];
    size_t count;
};

static void push(struct command *command, char *word)
{
    if (command->count + 1 == COUNT_OF(command->words))
        die("QEMU's command is too long");
    command->words[command->count++] = word;
}

__attribute__((format(printf, 3, 4))) static void add(struct command *command, char *option,
                                                      const char *format, ...)
{
    va_list values;
    char *value;

    va_start(values, format);
    if (vasprintf(&value, format, values) < 0)
        abort();
    va_end(values);
    push(command, option);
    push(command, value);
}

/* Linux mixes the SMBIOS tables into its pool before it draws on that, and shows them to root only.
 */
static void add_seed(struct command *command, const struct genesis *genesis)
{
    int file = memfd_create("seed", 0);

    for (size_t i = 0; i < sizeof genesis->seed; i++)
        dprintf(file, "%02x", genesis->seed[i]);
    add(command, "-smbios", "type=11,path=/proc/self/fd/%d", file);
}

static void add_clocks(struct command *command, const struct genesis *genesis)
{
    char date[32];

    strftime(date, sizeof date, "%FT%T", gmtime(&(time_t){genesis->calendar}));
    add(command, "-rtc", "base=%s,clock=vm", date);
    /* Recording takes a lock that keeps QEMU from skipping idle time too early. */
    add(command, "-icount", "shift=%d,sleep=off,rr=record,rrfile=/dev/null", BOOT_SHIFT);
    /* QEMU's own generator is repeatable and weak, so the guest gets no RDRAND from it.
     * With ERMS, Linux copies memory a byte an instruction. */
    add(command, "-seed", "1");
    add(command, "-cpu", "max,rdrand=off,rdseed=off,erms=off,fsrm=off");
}

static void add_devices(struct command *command, const char *mac, int ring)
{
    struct stat status = {0};

    fstat(ring, &status);
    add(command, "-object",
        "memory-backend-file,id=ring,share=on,size=%jd,mem-path=/proc/self/fd/%d",
        (intmax_t)status.st_size, dup(ring));
    add(command, "-device", "ivshmem-plain,memdev=ring");
    add(command, "-chardev", "null,id=entropy");
    add(command, "-object", "rng-egd,id=entropy,chardev=entropy");
    add(command, "-device", "virtio-rng-pci,rng=entropy");
    if (!mac)
        return;
    add(command, "-netdev", "hubport,id=wire,hubid=0");
    /* By default frames would be sent from the main loop, at the host's pace. */
    add(command, "-device",
        "virtio-net-pci,netdev=wire,mac=%s,tx=timer,x-txtimer=20000,ioeventfd=off,romfile=", mac);
}

static _Noreturn void become_qemu(const struct qemu_options *options, const struct genesis *genesis,
                                  int ring, int socket)
{
    struct command command = {0};

    for (char **word = options->command; *word; word++)
        push(&command, *word);
    push(&command, "-nodefaults");
    push(&command, "-no-user-config");
    push(&command, "-no-reboot");
    add(&command, "-display", "none");
    add(&command, "-machine", "pc,mem-merge=off");
    add(&command, "-global", "PIIX4_PM.disable_s3=1");
    add(&command, "-accel", "tcg,thread=single");
    add(&command, "-smp", "1");
    add(&command, "-sandbox", "on,obsolete=deny,spawn=deny,resourcecontrol=deny");
    if (geteuid() == 0)
        add(&command, "-runas", "nobody");
    add_clocks(&command, genesis);
    add_seed(&command, genesis);
    add_devices(&command, options->mac, ring);
    add(&command, "-plugin", "%s,fd=%d,nic=%d", options->plugin, dup(socket), options->mac != NULL);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(command.words[0], command.words);
    die("cannot run %s: %s", command.words[0], strerror(errno));
}

int qemu_start(const struct qemu_options *options, const struct genesis *genesis, int ring)
{
    int ends[2];

    signal(SIGCHLD, SIG_IGN);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        die("cannot make a socket: %s", strerror(errno));
    pid_t child = fork();

    if (child < 0)
        die("cannot start QEMU: %s", strerror(errno));
    if (child == 0)
        become_qemu(options, genesis, ring, ends[1]);
    close(ends[1]);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){SEGMENT_SECONDS_MAX},
               sizeof(struct timeval));
    return ends[0];
}
