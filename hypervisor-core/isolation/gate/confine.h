/* QEMU's emulation is no security boundary, so a guest is confined as if it were QEMU itself. */
#pragma once

#include "isolation/gate/command.h"

#include <sys/types.h>

/* A file that is lent to QEMU appears in this folder, under its own name. */
#define LENT_FOLDER "/guest/"

/* Becomes the user that belongs to the hygate with this process ID, and gives up every privilege.
 * No account has that user, and no two running hygates share one. */
void confine_become_user(pid_t hygate);
/* Starts the command with bubblewrap, which runs the rest in namespaces of its own. They hold only
 * /usr, their own /proc, /dev/null and copies of `files`. This opens the files, so call it before
 * the change of user. */
void confine_command(struct command *command, const char *const *files, size_t count);
