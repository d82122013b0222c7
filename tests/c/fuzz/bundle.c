/* A bundle, as a reader gets it from a guest that it does not trust. Whatever is read can be
 * written again, and then reads the same. */
#include "http/bundle.h"
#include "check.h"

static void check_same(const struct bundle *a, const struct bundle *b)
{
    CHECK(a->status == b->status && a->shell_digest == b->shell_digest);
    CHECK(a->part_count == b->part_count && a->chain_count == b->chain_count);
    CHECK(a->origin_count == b->origin_count && a->dropped_count == b->dropped_count);
    for (size_t i = 0; i < a->part_count; i++)
        CHECK(!strcmp(a->parts[i].target, b->parts[i].target) &&
              !strcmp(a->parts[i].head, b->parts[i].head) && a->parts[i].size == b->parts[i].size);
}

static void try_bundle(const uint8_t *data, size_t size)
{
    struct buffer written = {0};
    struct bundle bundle, again;

    if (!bundle_read(&bundle, data, size))
        return;
    for (size_t i = 0; i < bundle.part_count; i++) {
        struct buffer body = {0};
        bool unpacked = bundle_unpack(&body, &bundle.parts[i]);

        CHECK(body.size == (unpacked ? bundle.parts[i].size : 0));
        buffer_free(&body);
    }
    CHECK(bundle_write(&written, &bundle) && bundle_read(&again, written.memory, written.size));
    check_same(&bundle, &again);
    bundle_free(&again);
    bundle_free(&bundle);
    buffer_free(&written);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint8_t header[BUNDLE_HEADER_SIZE] = "EVWBNDL1";
    struct buffer framed = {0};

    try_bundle(data, size);
    if (size < 2)
        return 0;
    /* A fuzzer seldom gets the header's sizes right, so the input also serves as a stored index and
     * the bodies after it. */
    header[10] = data[0] % 4;
    header[12] = header[16] = data[1];
    buffer_append(&framed, header, sizeof header);
    buffer_append(&framed, data + 2, size - 2);
    try_bundle(framed.memory, framed.size);
    buffer_free(&framed);
    return 0;
}
