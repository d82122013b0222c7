#include "io/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool become(const char *user, struct error *error)
{
    const struct passwd *account = getpwnam(user);

    if (!account)
        return failed(error, "there is no user named %s", user);
    if (account->pw_uid == geteuid())
        return true;
    if (setgroups(0, NULL) < 0 || setgid(account->pw_gid) < 0 || setuid(account->pw_uid) < 0)
        return failed(error, "cannot become the user %s: %s. Name another with --user", user,
                      strerror(errno));
    return true;
}

bool privileges_drop(const char *user, struct error *error)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    int death_signal = 0;

    /* A change of user clears the signal that a supervisor asked for. */
    prctl(PR_GET_PDEATHSIG, &death_signal);
    if ((user || geteuid() == 0) && !become(user ? user : "nobody", error))
        return false;
    prctl(PR_SET_PDEATHSIG, death_signal);
    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0) < 0)
        return failed(error, "cannot drop privileges: %s", strerror(errno));
    return true;
}
