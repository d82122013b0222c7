/* The control socket: one thread for each connection, one packet for each command. */
#pragma once

#include "hypace/daemon.h"

/* Returns the listening socket, or -1. */
int control_listen(const char *path, struct error *error);
/* Returns when `stop` becomes readable. */
void control_serve(struct daemon *daemon, int listener, int stop);
