/* A guest's request for time blurring. It uses one slot of the ring's header, and no queue. */
#pragma once

#include "ring/blur.h"
#include "serve/region.h"

struct blur {
    struct region region;
    struct blur_slot *slot;
    uint32_t serial;
};

/* With `path` NULL, finds the ring of this virtual machine. */
bool blur_open(struct blur *blur, const char *path, struct error *error);
void blur_close(struct blur *blur);

/* Waits for the host's answer. Returns the bits that are in force, or 0 with the cause. */
unsigned blur_request(struct blur *blur, unsigned bits, uint32_t limit_ms, struct error *error);
/* Returns the same, as it is now. A request that has ended stays so. */
unsigned blur_in_force(const struct blur *blur, struct error *error);
/* Fails if the request was no longer in force. */
bool blur_retract(struct blur *blur, struct error *error);

/* Runs `command` under a request, and gives its status as a shell would. */
bool blur_run(const char *path, unsigned bits, uint32_t limit_ms, char **command, int *status,
              struct error *error);
