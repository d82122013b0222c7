/* Measures what one thread of this host can keep up, and grades it. */
#pragma once

#include "io/text.h"

#include <stdio.h>

/* `cpu` is -1 for any. Its traffic stays on loopback. */
bool probe_run(nanos length, int cpu, FILE *json, struct error *error);
