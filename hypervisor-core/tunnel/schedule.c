#include "tunnel/schedule.h"

void cursor_init(struct cursor *cursor, const struct schedule *schedule, nanos anchor)
{
    cursor->runs = duplicate(schedule->runs, schedule->run_count * sizeof(struct run));
    cursor->run_count = schedule->run_count;
    cursor_restart(cursor, anchor);
}

void cursor_free(struct cursor *cursor)
{
    free(cursor->runs);
    *cursor = (struct cursor){0};
}

void cursor_restart(struct cursor *cursor, nanos anchor)
{
    cursor->run = cursor->cell = 0;
    cursor->anchor = anchor;
}

void cursor_pause(struct cursor *cursor, nanos since, nanos until)
{
    nanos from = later(cursor_due(cursor), since);

    if (from < until)
        cursor->anchor += until - from;
}
