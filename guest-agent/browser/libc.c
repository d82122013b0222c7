/* Where the module's C library differs from wasi-libc. */
#include <arpa/inet.h>
#include <wasi/api.h>

/* The library's printf names standard error, for a last word before it aborts. With these, the
 * module imports no files. */
#define NO_FILES(name, ...)                                                                        \
    int32_t __imported_wasi_snapshot_preview1_##name(__VA_ARGS__)                                  \
    {                                                                                              \
        return __WASI_ERRNO_BADF;                                                                  \
    }

#pragma clang diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN */
NO_FILES(fd_close, int32_t file)
NO_FILES(fd_seek, int32_t file, int64_t offset, int32_t whence, int32_t result)
NO_FILES(fd_write, int32_t file, int32_t pieces, int32_t count, int32_t result)
/* NOLINTEND */

/* wasi-libc has none. A browser has already put each address in its usual form. */
int inet_aton(const char *text, struct in_addr *address)
{
    return inet_pton(AF_INET, text, address);
}
