#include "serve/pages/ahead.h"

#include "http/name.h"
#include "serve/bytes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "EVWPACK1"

enum {
    MAGIC_SIZE = sizeof MAGIC - 1,
    REFERENCES_SIZE_AT = 8,
    /* Each form has two u32: its size, and its packed size. */
    EDITED_AT = 12,
    VERBATIM_AT = 20,
};

static void append(struct buffer *to, const struct buffer *bytes)
{
    buffer_append(to, buffer_data(bytes), bytes->size);
}

void ahead_write(struct buffer *to, const struct packed *edited, const struct packed *verbatim)
{
    uint8_t header[AHEAD_HEADER_SIZE] = MAGIC;

    store_le(header + REFERENCES_SIZE_AT, 4, edited->references.size);
    store_le(header + EDITED_AT, 4, edited->size);
    store_le(header + EDITED_AT + 4, 4, edited->bytes.size);
    store_le(header + VERBATIM_AT, 4, (verbatim ? verbatim : edited)->size);
    store_le(header + VERBATIM_AT + 4, 4, verbatim ? verbatim->bytes.size : 0);
    buffer_append(to, header, sizeof header);
    append(to, &edited->references);
    append(to, &edited->bytes);
    if (verbatim)
        append(to, &verbatim->bytes);
}

struct ahead ahead_adopt(int fd, uint64_t size, bool verbatim)
{
    uint8_t header[AHEAD_HEADER_SIZE] = {0};
    struct stat status;
    bool has_header = pread(fd, header, sizeof header, 0) == sizeof header &&
                      memcmp(header, MAGIC, MAGIC_SIZE) == 0 && fstat(fd, &status) == 0;
    size_t references_size = load32(header + REFERENCES_SIZE_AT);
    size_t edited_at = sizeof header + references_size;
    size_t verbatim_at = edited_at + load32(header + EDITED_AT + 4);
    size_t end = verbatim_at + load32(header + VERBATIM_AT + 4);
    bool takes_second = verbatim && end > verbatim_at;
    const uint8_t *sizes = header + (takes_second ? VERBATIM_AT : EDITED_AT);

    if (!has_header || end > (size_t)status.st_size || load32(header + VERBATIM_AT) != size) {
        close(fd);
        return (struct ahead){0};
    }
    return (struct ahead){
        .found = true,
        .fd = fd,
        .size = load32(sizes),
        .packed_at = takes_second ? verbatim_at : edited_at,
        .packed_size = load32(sizes + 4),
        .references_size = references_size,
    };
}

struct ahead ahead_find(const char *releases, uint64_t release, const char *target, uint64_t size,
                        bool verbatim)
{
    struct buffer name = {0}, path = {0};
    uint8_t hash[DIGEST_SIZE];

    name_write(&name, target, strlen(target), "");
    sha256(hash, buffer_text(&name), name.size, "", 0);
    buffer_print(&path, "%s/%016" PRIx64 "/packed/", releases, release);
    for (size_t i = 0; i < NAME_HASH_SIZE; i++)
        buffer_print(&path, "%02x", hash[i]);
    int fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);

    buffer_free(&name);
    buffer_free(&path);
    return fd < 0 ? (struct ahead){0} : ahead_adopt(fd, size, verbatim);
}

struct ahead ahead_find_unpacked(const char *releases, uint64_t release, const char *target,
                                 uint64_t size)
{
    struct buffer name = {0}, path = {0};
    struct stat status;

    name_write(&name, target, strlen(target), "");
    buffer_print(&path, "%s/%016" PRIx64 "/files/%s", releases, release, buffer_text(&name));
    int fd = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);

    buffer_free(&name);
    buffer_free(&path);
    if (fd < 0)
        return (struct ahead){0};
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && (uint64_t)status.st_size == size)
        return (struct ahead){.found = true, .fd = fd, .size = size, .packed_size = size};
    close(fd);
    return (struct ahead){0};
}

static bool read_at(int fd, size_t at, size_t size, struct buffer *to)
{
    if (size && pread(fd, buffer_reserve(to, size), size, (off_t)at) != (ssize_t)size)
        return false;
    to->size += size;
    return true;
}

/* Each entry is a byte for its kind, a target and a zero. */
static bool are_references(const struct buffer *list)
{
    for (size_t at = 0, size; at < list->size; at += size + 1) {
        size = strnlen((const char *)buffer_data(list) + at, list->size - at);
        if (size < 2 || size == list->size - at)
            return false;
    }
    return true;
}

bool ahead_read(const struct ahead *ahead, struct packed *packed, bool wants_references)
{
    packed->size = ahead->size;
    return read_at(ahead->fd, ahead->packed_at, ahead->packed_size, &packed->bytes) &&
           read_at(ahead->fd, AHEAD_HEADER_SIZE, wants_references ? ahead->references_size : 0,
                   &packed->references) &&
           are_references(&packed->references);
}

void ahead_close(struct ahead *ahead)
{
    if (ahead->found)
        close(ahead->fd);
    ahead->found = false;
}
