#include "isolation/gate/confine.h"

#include "io/privileges.h"
#include "tunnel/wire.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

/* systemd and Debian give out no user from here up. A process ID is under 2^22. */
enum {
    FIRST_USER = 0x70000000,
};

void confine_become_user(pid_t hygate)
{
    uid_t user = FIRST_USER + (uid_t)hygate;
    int death_signal = 0;
    struct error error;

    /* A change of user clears the signal that the agent asked for. */
    prctl(PR_GET_PDEATHSIG, &death_signal);
    if (setgroups(0, NULL) < 0 || setgid(user) < 0 || setuid(user) < 0)
        die("cannot give the guest the user %u: %s. Run the agent as root", user, strerror(errno));
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (!privileges_drop(NULL, &error))
        die("%s", error.text);
}

static void lend(struct command *command, const char *path)
{
    int file = open(path, O_RDONLY);
    char *place;

    if (file < 0)
        die("cannot open %s: %s", path, strerror(errno));
    if (asprintf(&place, LENT_FOLDER "%s", basename(path)) < 0)
        abort();
    command_add(command, "--perms", "0500");
    command_add(command, "--file", "%d", file);
    command_push(command, place);
}

void confine_command(struct command *command, const char *const *files, size_t count)
{
    /* clang-format off */
    static char *const words[] = {
        "bwrap",
        "--unshare-user", "--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup", "--disable-userns", "--die-with-parent",
        /* bubblewrap's own first process would have QEMU's user, without its seccomp filter. */
        "--as-pid-1",
        "--ro-bind", "/usr", "/usr",
        "--symlink", "usr/bin", "/bin",
        "--symlink", "usr/lib", "/lib",
        "--symlink", "usr/lib64", "/lib64",
        "--dev-bind", "/dev/null", "/dev/null",
        "--proc", "/proc",
        "--chdir", "/",
    };
    /* clang-format on */

    for (size_t i = 0; i < COUNT_OF(words); i++)
        command_push(command, words[i]);
    for (size_t i = 0; i < count; i++)
        lend(command, files[i]);
    command_add(command, "--remount-ro", "/");
    command_push(command, "--");
}
