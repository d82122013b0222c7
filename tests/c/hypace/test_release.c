/* When a batch leaves, and how the margins follow late ones. */
#include "hypace/release.h"
#include "io/clock.h"
#include "loopback.h"

static void test_a_late_batch_waits_for_a_boundary_and_is_counted(void)
{
    nanos epoch = default_margins.epoch, missed = on_grid(clock_now(), epoch) - epoch;
    struct release release;
    struct wire wire;

    wire_open(&wire);
    release_init(&release, &default_margins, true);
    load(&wire, 1, missed);
    nanos left = release_batch(&release, &wire.sender, &wire.batch, missed);

    CHECK(left > missed && left % epoch == 0 && clock_now() >= left && release.late_batches == 1);
    expect_datagram(&wire, CELL_SIZE_DEFAULT, 0);
    wire_close(&wire);
}

static void test_the_lead_changes_only_on_the_second(void)
{
    struct release release;

    release_init(&release, &default_margins, true);
    release_review(&release, SECOND / 2);
    release.batches = release.late_batches = 10;
    release_review(&release, SECOND - 1);
    CHECK(release.margins.lead == default_margins.lead);
    release_review(&release, SECOND);
    CHECK(release.margins.lead > default_margins.lead);
    CHECK(release.margins.input_delay >= release.margins.lead);
    release_review(&release, 62 * SECOND);
    CHECK(release.margins.lead == default_margins.lead);
}

static void test_a_batch_shrinks_while_batches_are_late_and_then_recovers(void)
{
    struct release release;
    nanos now = 0;

    release_init(&release, &default_margins, true);
    for (; now < SECOND; now += MILLISECOND) {
        release.late_batches = ++release.batches;
        release_review(&release, now);
    }
    CHECK(release.margins.batch == default_margins.batch / 2);
    for (; now < 2 * SECOND; now += MILLISECOND)
        release_review(&release, now);
    CHECK(release.margins.batch == default_margins.batch);
}

int main(void)
{
    test_a_late_batch_waits_for_a_boundary_and_is_counted();
    test_the_lead_changes_only_on_the_second();
    test_a_batch_shrinks_while_batches_are_late_and_then_recovers();
}
