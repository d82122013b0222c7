/* A Xen guest's ring: pages of its own, granted to dom0 and named to the host in xenstore. */
#pragma once

#include "io/text.h"

#define GRANTS_DEVICE "/dev/xen/gntalloc"
/* The largest ring whose page references fit one xenstore value, which holds 2,048 bytes. */
#define GRANTS_SIZE MIB

/* Returns GRANTS_SIZE bytes, which last until they are unmapped, or NULL. */
void *grants_offer(struct error *error);
/* Tells the host to let go of them. */
void grants_withdraw(void);
