/* Where `gpace connect` keeps a large response. */
#include "check.h"
#include "connect/spool.h"

static void test_a_response_past_the_memory_limit_is_spooled(void)
{
    uint8_t *data = memset(must(spool_resize(NULL, 10)), 7, 10);

    CHECK(setenv("TMPDIR", "/nonexistent", 1) == 0 && !spool_resize(data, 260 * MIB));
    CHECK(unsetenv("TMPDIR") == 0);
    data = must(spool_resize(data, 260 * MIB));
    CHECK(data[9] == 7 && data[260 * MIB - 1] == 0 && !spool_resize(data, 0));
}

int main(void)
{
    test_a_response_past_the_memory_limit_is_spooled();
}
