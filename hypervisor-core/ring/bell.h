/* Waking a guest. The bell is a futex in the ring, which a host can ring without ever waiting. A
 * virtual machine cannot hear it, and polls. */
#pragma once

#include "ring/ring.h"

void bell_ring(struct ring *ring);
/* Returns the bell's value once it differs from `heard`, or when `timeout` has passed. */
uint32_t bell_wait(struct ring *ring, uint32_t heard, nanos timeout);
