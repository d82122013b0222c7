/* The JSON that HyPace answers with. Each prints members, after a comma. The daemon's lock must be
 * held. Nothing here names an object or a key, or gives the size of one request. */
#pragma once

#include "hypace/daemon.h"

void report_status(struct daemon *daemon, FILE *json);
void report_usage(struct hosted *hosted, FILE *json);
