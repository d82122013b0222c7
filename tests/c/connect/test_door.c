/* The hosts that `gpace connect` answers for, at addresses on which a test may not listen. */
#include "check.h"
#include "connect/door.h"

static void test_every_address(void)
{
    struct door door;

    door_init(&door, "wiki", "0.0.0.0:0", "0.0.0.0:8000");
    CHECK(door_admits(&door, "192.0.2.1") && door_admits(&door, "[2001:db8::1]"));
    CHECK(door_admits(&door, "wiki.localhost") && door_has_name(&door));
    CHECK(!door_admits(&door, "rebound.example") && !door_admits(&door, "192.0.2.1.example"));
}

static void test_one_named_address(void)
{
    struct door door;

    door_init(&door, "wiki", "Laptop.example:8000", "192.0.2.1:8000");
    CHECK(door_admits(&door, "laptop.example") && door_admits(&door, "192.0.2.1"));
    CHECK(!door_admits(&door, "192.0.2.2") && !door_has_name(&door));
}

static void test_a_service_with_no_name(void)
{
    struct door door;

    door_init(&door, "", "[::1]:0", "[::1]:8000");
    CHECK(door_admits(&door, "[::1]") && door_admits(&door, "localhost"));
    CHECK(!door_admits(&door, ".localhost") && !door_has_name(&door));
}

int main(void)
{
    test_every_address();
    test_one_named_address();
    test_a_service_with_no_name();
    return 0;
}
