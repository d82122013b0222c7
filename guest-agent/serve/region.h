/* The memory that holds a guest's ring, wherever it comes from. */
#pragma once

#include "io/text.h"

struct region {
    void *memory;
    size_t size;
    bool granted; /* these are the guest's own pages, which it has offered to Xen's dom0 */
    int fd;       /* of the file, unless they are */
};

/* Whether the ring is a file or an ivshmem device, which several programs can open at once. */
bool region_is_file(const char *path);
/* Maps the file at `path`. With NULL, takes this machine's ivshmem device, or else grant pages. */
bool region_open(struct region *region, const char *path, struct error *error);
void region_close(struct region *region);
