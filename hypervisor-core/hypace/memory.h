/* Keeping keys and maps out of swap, and the cost of memory out of the epochs. */
#pragma once

#include "tunnel/base.h"

/* Call before privileges are dropped. Locks the whole process if its limits allow. */
void memory_init(void);
/* Tries to lock keys or a map, in a process that could not be locked whole. */
void memory_lock(const void *data, size_t size);
/* Whether the whole process is locked. */
bool memory_locked(void);
/* Notes that a thread has schedules running, which postpones memory_trim. */
void memory_in_use(nanos now);
/* Gives freed memory back once every thread has been idle for a while, since that can stall them
 * all for milliseconds. Returns when to ask again. */
nanos memory_trim(nanos now);
