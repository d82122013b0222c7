/* Deterland's arithmetic, parcels, and the channel between hosts. */
#include "channels.h"
#include "isolation/gate/domain.h"

static void test_a_late_segment_has_the_usual_instructions(void)
{
    struct domain domain = {MILLISECOND, domain_shift(100000000)};

    CHECK(domain.shift == 4 && domain_shift(1000000000) == 0 && domain_shift(250000000) == 2);
    for (int64_t intervals = 1; intervals < 100000; intervals++) {
        struct segment segment = domain_segment(&domain, intervals);

        CHECK(segment.jump >= 0 && segment.jump + segment.duration == intervals * MILLISECOND);
        CHECK(segment.duration >> segment.shift == MILLISECOND >> domain.shift);
        CHECK(intervals > 1024 || segment.jump < segment.duration);
    }
}

static void test_records_cross_whole_and_cannot_be_forged(void)
{
    static uint8_t payload[RECORD_MAX] = {7};
    void *memory = must(aligned_alloc(RING_HEADER_SIZE, RING_SIZE_MIN));
    struct buffer waiting = {0}, crossed = {0};
    struct ring host, guest;
    uint64_t count = 0;

    memset(memory, 0, RING_SIZE_MIN);
    ring_open_host(&host, memory, RING_SIZE_MIN);
    ring_open_guest(&guest, memory, RING_SIZE_MIN);
    for (uint64_t id = 0; id < 20; id++)
        parcel_add(&waiting, id % 2 ? ITEM_FRAME : RECORD_DATA, id, payload, sizeof payload - id);
    while (parcel_to_ring(&waiting, &guest))
        parcel_from_ring(&crossed, &host, SIZE_MAX);
    struct span rest = span_of(&crossed);

    for (struct item item; parcel_next(&rest, &item); count++) {
        CHECK(item.record.id == count && item.record.size == sizeof payload - count);
        CHECK(item.record.kind == (count % 2 ? 0 : RECORD_DATA) && item.payload[0] == 7);
    }
    CHECK(count == 20 && !rest.size && !waiting.size);
    buffer_free(&waiting);
    buffer_free(&crossed);
    free(memory);
}

static void test_a_channel_hides_and_guards_its_messages(void)
{
    static uint8_t secret[3 * MIB] = "a tenant's page";
    struct message message;
    struct channels channels;

    channels_open(&channels, 1, 1);
    channel_send_number(&channels.replica, MESSAGE_HELLO, 2);
    CHECK(carry(&channels.replica, &channels.ingress, &message) && message.kind == MESSAGE_HELLO);
    channel_send(&channels.replica, MESSAGE_RESULT, (struct span){secret, sizeof secret});
    CHECK(!memmem(buffer_data(&channels.replica.out), channels.replica.out.size, "tenant", 6));
    CHECK(carry(&channels.replica, &channels.ingress, &message) &&
          message.body.size == sizeof secret);
    CHECK(memcmp(message.body.data, secret, sizeof secret) == 0);

    channel_send_number(&channels.replica, MESSAGE_PROPOSAL, 9);
    buffer_data(&channels.replica.out)[HEADER_SIZE + 1] ^= 1;
    CHECK(!carry(&channels.replica, &channels.ingress, &message) && channels.ingress.broken);
    channels_close(&channels);

    channels_open(&channels, 1, 2);
    CHECK(channels.ingress.broken && !channels.ingress.sent && !channels.replica.keyed);
    channels_close(&channels);
}

int main(void)
{
    test_a_late_segment_has_the_usual_instructions();
    test_records_cross_whole_and_cannot_be_forged();
    test_a_channel_hides_and_guards_its_messages();
    return 0;
}
