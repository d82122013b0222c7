#include "libgpace/error.h"

#include "libgpace/gpace.h"

struct error *last_error(void)
{
    static _Thread_local struct error error;

    return &error;
}

const char *gpace_error(void)
{
    return last_error()->text;
}
