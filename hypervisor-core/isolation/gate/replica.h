/* One replica of a set: runs its guest step by step, as its link to the ingress allows. */
#pragma once

#include "isolation/gate/link.h"
#include "isolation/gate/qemu.h"

/* Exits when the link ends. */
_Noreturn void replica_run(struct link *link, unsigned member, const struct qemu_options *options);
