#include "connect/spool.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#define MEMORY_LIMIT (256 * MIB)

struct block {
    size_t size; /* with this header */
    bool in_file;
    _Alignas(16) uint8_t data[];
};

static atomic_size_t in_memory;

/* The space is allocated now, since a full disk would otherwise be a SIGBUS later. */
static struct block *map_file(size_t size)
{
    const char *folder = getenv("TMPDIR");
    int fd = open(folder ? folder : "/var/tmp", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    void *memory = MAP_FAILED;

    if (fd < 0)
        return NULL;
    if (posix_fallocate(fd, 0, (off_t)size) == 0)
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return memory == MAP_FAILED ? NULL : memory;
}

static struct block *allocate(size_t size)
{
    bool in_file = in_memory + size > MEMORY_LIMIT;
    struct block *block = in_file ? map_file(size) : malloc(size);

    if (!block)
        return NULL;
    *block = (struct block){size, in_file};
    in_memory += in_file ? 0 : size;
    return block;
}

static void release(struct block *block)
{
    if (block->in_file) {
        munmap(block, block->size);
        return;
    }
    in_memory -= block->size;
    free(block);
}

void *spool_resize(void *data, size_t size)
{
    struct block *old = data ? CONTAINER_OF(data, struct block, data) : NULL;
    struct block *block = size ? allocate(sizeof *block + size) : NULL;

    if (size && !block)
        return NULL;
    if (old && block)
        memcpy(block->data, old->data, MIN(size, old->size - sizeof *old));
    if (old)
        release(old);
    return block ? block->data : NULL;
}
