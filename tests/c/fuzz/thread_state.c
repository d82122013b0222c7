/* A thread may have any name, and must not be able to pass for stopped by it. */
#include "check.h"
#include "isolation/turns/process.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char stat[64];
    int length = snprintf(stat, sizeof stat, "4194304 (%.*s) R 1 7 7", (int)MIN(size, 15),
                          size ? (const char *)data : "");

    CHECK(thread_state(stat, (size_t)length) == 'R');
    char state = thread_state((const char *)data, size);

    CHECK(!state || memchr(data, state, size));
    return 0;
}
