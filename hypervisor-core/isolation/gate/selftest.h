/* Whether a build of QEMU keeps a guest deterministic under the gate plugin. */
#pragma once

#include "isolation/gate/qemu.h"

/* Exits with the cause if it does not. */
void selftest_run(const struct qemu_options *options);
