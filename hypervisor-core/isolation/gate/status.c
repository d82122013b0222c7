#include "isolation/gate/status.h"

#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

bool status_due(bool serving, nanos now)
{
    static nanos due;
    static bool was_serving;

    if (now < due && serving == was_serving)
        return false;
    due = now + SECOND;
    was_serving = serving;
    return true;
}

void status_print(const char *format, ...)
{
    va_list values;

    if (poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, 0) != 1)
        return;
    va_start(values, format);
    vdprintf(STDOUT_FILENO, format, values);
    va_end(values);
}
