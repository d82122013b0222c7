/* Starts QEMU so that the guest's every step follows from its image and its input. */
#pragma once

#include "io/text.h"
#include "tunnel/wire.h"

/* A guest boots as fast as it can, at 500 million instructions to its second. */
enum {
    BOOT_SHIFT = 1,
};

enum {
    FILES_MAX = 8,
};

struct qemu_options {
    char **command; /* QEMU, with the guest's memory and image */
    const char *plugin;
    const char *mac;              /* NULL for a guest with no network */
    const char *files[FILES_MAX]; /* all that QEMU can read outside /usr, the plugin included */
    size_t file_count;
    int console; /* 0 for none */
};

/* A guest's first input. */
struct genesis {
    uint8_t seed[KEY_SIZE];
    int64_t calendar; /* seconds since 1970 */
};

/* Returns the socket to the plugin. QEMU ends when that is closed. The caller must be root. */
int qemu_start(const struct qemu_options *options, const struct genesis *genesis, int ring);
