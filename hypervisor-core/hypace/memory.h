/* Keeping keys and maps out of swap, and the cost of memory out of the epochs. */
#pragma once

#include "tunnel/base.h"

/* Call before privileges are dropped. Locks the whole process if its limits allow. */
void memory_init(void);
/* Locks keys or a map, for a process that could not be locked whole. */
void memory_lock(const void *data, size_t size);
/* False once anything secret could not be locked. */
bool memory_locked(void);
/* Gives freed memory back to the system. It can take milliseconds. */
void memory_trim(void);
