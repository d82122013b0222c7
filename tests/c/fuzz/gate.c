/* Neither a stranger's bytes on a channel, nor anything that replicas say, harms an ingress. */
#include "channels.h"
#include "isolation/gate/quorum.h"

static void as_raw_bytes(const uint8_t *data, size_t size)
{
    struct message message;
    struct channels channels;

    channels_open(&channels, 1, 1);
    buffer_append(&channels.ingress.in, data, size);
    CHECK(!channel_next(&channels.ingress, &message));
    channels_close(&channels);
}

static void walk(struct span parcel)
{
    for (struct item item; parcel_next(&parcel, &item);)
        CHECK(!item.record.size || item.payload + item.record.size <= parcel.data);
}

/* Each action is a byte that picks it and a member, a byte of size, and that many more. */
static void as_actions(const uint8_t *data, size_t size)
{
    struct quorum quorum;
    uint64_t step, horizon = 0;

    quorum_init(&quorum, size % 2 ? 3 : 5);
    for (size_t at = 0; at + 2 <= size; at += 2 + (size_t)data[at + 1]) {
        struct span body = {data + at + 2, MIN(data[at + 1], size - at - 2)};
        unsigned member = data[at] % quorum.size, action = data[at] >> 6;

        if (action == 0)
            quorum_take_result(&quorum, member, body);
        else if (action == 1)
            quorum_propose(&quorum, member, body.size);
        else if (action == 2)
            quorum_open_ballot(&quorum, (nanos)at * MILLISECOND);
        while (quorum_decide(&quorum, (nanos)at * MILLISECOND, &step))
            CHECK(step >= horizon);
        for (struct buffer released; quorum_release(&quorum, &released); buffer_free(&released))
            CHECK(released.size >= sizeof(struct result));
        horizon = quorum_horizon(&quorum);
    }
    quorum_free(&quorum);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size && data[0] == 1)
        as_raw_bytes(data, size);
    walk((struct span){data, size});
    as_actions(data, size);
    return 0;
}
