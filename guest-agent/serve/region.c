#include "serve/region.h"

#include "ring/ring.h"
#include "serve/grants.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define INHERITED "fd:"
#define PCI_DEVICES "/sys/bus/pci/devices/*"
/* The vendor and device of ivshmem, as a modalias begins. */
#define IVSHMEM "pci:v00001AF4d00001110"

/* A confined guest has no /proc through which to open a descriptor that it has inherited. */
static int open_ring(const char *path)
{
    uint64_t fd;

    if (strncmp(path, INHERITED, strlen(INHERITED)) == 0 &&
        parse_number(path + strlen(INHERITED), 0, INT_MAX, &fd))
        return (int)fd;
    return open(path, O_RDWR | O_CLOEXEC);
}

static bool map_file(struct region *region, const char *path, struct error *error)
{
    struct stat status = {0};

    region->fd = open_ring(path);
    if (region->fd < 0)
        return failed(error, "cannot open the ring %s: %s", path, strerror(errno));
    fstat(region->fd, &status);
    region->size = (size_t)status.st_size;
    if (!ring_size_valid(region->size)) {
        close(region->fd);
        return failed(error,
                      "%s is not a ring: its size is not a power of two from 256 KiB to 256 MiB",
                      path);
    }
    region->memory =
        mmap(NULL, region->size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, region->fd, 0);
    if (region->memory != MAP_FAILED)
        return true;
    failed(error, "cannot map the ring %s: %s", path, strerror(errno));
    close(region->fd);
    return false;
}

static bool is_ivshmem(const char *device)
{
    char path[PATH_MAX], alias[sizeof IVSHMEM] = "";

    snprintf(path, sizeof path, "%s/modalias", device);
    int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0)
        return false;
    bool matches = read(fd, alias, sizeof alias - 1) > 0 && strcmp(alias, IVSHMEM) == 0;

    close(fd);
    return matches;
}

/* Returns how many there are, with the folder of the last in `found`. */
static size_t find_ivshmem(char *found, size_t size)
{
    glob_t devices = {0};
    size_t count = 0;

    glob(PCI_DEVICES, 0, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++) {
        if (is_ivshmem(devices.gl_pathv[i])) {
            snprintf(found, size, "%s", devices.gl_pathv[i]);
            count++;
        }
    }
    globfree(&devices);
    return count;
}

/* No driver claims the device, so nothing else enables it. Its third region is the memory. */
static bool map_ivshmem(struct region *region, const char *device, struct error *error)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/enable", device);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool enabled = fd >= 0 && write(fd, "1", 1) == 1;
    int cause = errno;

    if (fd >= 0)
        close(fd);
    if (!enabled)
        return failed(error, "cannot enable the ivshmem device %s: %s. That takes root", device,
                      strerror(cause));
    snprintf(path, sizeof path, "%s/resource2", device);
    return map_file(region, path, error);
}

bool region_is_file(const char *path)
{
    char device[NAME_MAX];

    return path || find_ivshmem(device, sizeof device);
}

bool region_open(struct region *region, const char *path, struct error *error)
{
    char device[NAME_MAX];

    *region = (struct region){0};
    if (path)
        return map_file(region, path, error);
    size_t count = find_ivshmem(device, sizeof device);

    if (count == 1)
        return map_ivshmem(region, device, error);
    if (count > 1)
        return failed(error, "there are %zu ivshmem devices. Name the ring's resource2 file",
                      count);
    if (access(GRANTS_DEVICE, F_OK) < 0)
        return failed(error, "there is no ivshmem device, and no " GRANTS_DEVICE ". On Xen, load "
                             "the module xen-gntalloc; outside a virtual machine, name the ring");
    region->granted = true;
    region->size = GRANTS_SIZE;
    region->memory = grants_offer(error);
    return region->memory != NULL;
}

void region_close(struct region *region)
{
    if (region->granted)
        grants_withdraw();
    else
        close(region->fd);
    munmap(region->memory, region->size);
}
