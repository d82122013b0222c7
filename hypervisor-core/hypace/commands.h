/* The commands of the control socket. docs/reference/hypace.md lists them. */
#pragma once

#include "hypace/daemon.h"

enum {
    COMMAND_MAX = 8192,
};

/* Runs one command, with the descriptor that came with it or -1. Returns the answer, which is
 * JSON, and which the caller frees. */
char *command_run(struct daemon *daemon, const uint8_t *packet, size_t size, int fd);
