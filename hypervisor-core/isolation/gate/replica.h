/* One replica of a set: runs its guest step by step, as its channel to the ingress allows. */
#pragma once

#include "isolation/gate/channel.h"
#include "isolation/gate/qemu.h"

/* Exits when the channel ends. */
_Noreturn void replica_run(struct channel *channel, unsigned member,
                           const struct qemu_options *options);
