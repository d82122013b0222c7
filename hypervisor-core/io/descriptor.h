/* File descriptors that come over a Unix socket. */
#pragma once

#include <sys/types.h>

/* Like recv. `*fd` is the first descriptor that came with the packet, or -1. Others are closed. */
ssize_t receive_with_descriptor(int socket, void *packet, size_t size, int *fd);
