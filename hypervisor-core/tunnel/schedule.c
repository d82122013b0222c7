#include "tunnel/schedule.h"

static nanos last_slot(const struct run *run)
{
    return run->offset + (nanos)(run->count - 1) * run->spacing_ns;
}

static nanos schedule_length(const struct schedule *schedule)
{
    return last_slot(&schedule->runs[schedule->run_count - 1]);
}

/* Delays `cover` until it starts no earlier than the schedule, and has at each moment at least as
 * many slots still to come. */
static void delay_for(struct run *cover, const struct schedule *schedule)
{
    nanos position = cover->count - schedule->cells;

    cover->offset = later(cover->offset, schedule->runs[0].offset);
    for (const struct run *run = schedule->runs; run < schedule->runs + schedule->run_count;
         run++) {
        cover->offset = later(cover->offset, run->offset - position * cover->spacing_ns);
        position += run->count;
        cover->offset = later(cover->offset, last_slot(run) - (position - 1) * cover->spacing_ns);
    }
}

struct run run_covering(const struct schedule *schedules, const bool *marks, size_t count)
{
    struct run cover = {0};

    for (size_t i = 0; i < count; i++) {
        if (!marks[i] || schedules[i].cells <= cover.count)
            continue;
        nanos sending = schedule_length(&schedules[i]) - schedules[i].runs[0].offset;

        cover.count = schedules[i].cells;
        cover.spacing_ns = (uint32_t)earlier(sending / MAX(cover.count - 1, 1), UINT32_MAX);
    }
    for (size_t i = 0; i < count; i++)
        if (marks[i])
            delay_for(&cover, &schedules[i]);
    return cover;
}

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

nanos cursor_end(const struct cursor *cursor)
{
    return cursor->anchor + last_slot(&cursor->runs[cursor->run_count - 1]);
}

void cursor_pause(struct cursor *cursor, nanos since, nanos until)
{
    nanos from = later(cursor_due(cursor), since);

    if (from < until)
        cursor->anchor += until - from;
}
