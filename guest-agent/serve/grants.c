#include "serve/grants.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xen/gntalloc.h>

#define XENSTORE_DEVICE "/dev/xen/xenbus"
#define RING_KEY "data/evenwire/ring"

enum {
    PAGES = GRANTS_SIZE / 4096,
    XENSTORE_WRITE = 11,
    XENSTORE_REMOVE = 13,
};

/* A request's body is a key, a zero byte and a value. An error's is the name of an errno. */
struct xenstore_message {
    uint32_t type, request, transaction, size;
    char body[4096];
};

/* This speaks to xenstore's device directly, because a static gpace cannot load libxenstore. */
static bool tell_xenstore(uint32_t type, const char *value, struct error *error)
{
    struct xenstore_message message = {.type = type}, answer = {0};
    int fd = open(XENSTORE_DEVICE, O_RDWR | O_CLOEXEC);

    if (fd < 0)
        return failed(error, "cannot open " XENSTORE_DEVICE ": %s", strerror(errno));
    message.size = (uint32_t)snprintf(message.body, sizeof message.body, RING_KEY "%c%s", 0, value);
    bool answered =
        write(fd, &message, offsetof(struct xenstore_message, body) + message.size) > 0 &&
        read(fd, &answer, sizeof answer - 1) > 0;
    int cause = errno;

    close(fd);
    return (answered && answer.type == type) ||
           failed(error, "cannot publish the ring in xenstore: %s",
                  answered ? answer.body : strerror(cause));
}

static bool publish(const uint32_t *references, struct error *error)
{
    char list[PAGES * sizeof "4294967295 "];
    size_t at = 0;

    for (size_t i = 0; i < PAGES; i++)
        at += (size_t)snprintf(list + at, sizeof list - at, "%s%u", i ? " " : "", references[i]);
    return tell_xenstore(XENSTORE_WRITE, list, error);
}

/* The mapping keeps the pages, once the descriptor is closed. */
static void *allocate(uint32_t *references, struct error *error)
{
    size_t list_at = offsetof(struct ioctl_gntalloc_alloc_gref, gref_ids);
    struct ioctl_gntalloc_alloc_gref *request =
        must(calloc(1, sizeof *request + PAGES * sizeof *references));
    int fd = open(GRANTS_DEVICE, O_RDWR | O_CLOEXEC);
    void *memory = MAP_FAILED;

    request->flags = GNTALLOC_FLAG_WRITABLE;
    request->count = PAGES;
    if (fd >= 0 && ioctl(fd, IOCTL_GNTALLOC_ALLOC_GREF, request) == 0)
        memory =
            mmap(NULL, GRANTS_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)request->index);
    if (memory == MAP_FAILED)
        failed(error, "cannot grant pages through " GRANTS_DEVICE ": %s", strerror(errno));
    memcpy(references, (uint8_t *)request + list_at, PAGES * sizeof *references);
    free(request);
    if (fd >= 0)
        close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

void *grants_offer(struct error *error)
{
    uint32_t references[PAGES];
    void *memory = allocate(references, error);

    if (!memory || publish(references, error))
        return memory;
    munmap(memory, GRANTS_SIZE);
    return NULL;
}

void grants_withdraw(void)
{
    tell_xenstore(XENSTORE_REMOVE, "", &(struct error){0});
}
