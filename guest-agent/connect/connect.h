/* `gpace connect`: a local port whose traffic crosses the tunnel. */
#pragma once

#include "connect/link.h"
#include "reader/reader.h"

struct connect_options {
    struct link_options link;
    struct reader_options reader;
    const char *listen;
    bool wait; /* keep trying the first handshake */
};

/* Runs until it is told to stop, or a constant-mode session ends. */
bool connect_run(const struct connect_options *options, struct error *error);
