#include "check.h"
#include "http/bundle.h"

enum {
    TEXT_SIZE = 5000,
};

static uint8_t text[TEXT_SIZE];

static struct buffer example(void)
{
    struct buffer packed = {0}, written = {0};

    memset(text, 'a', sizeof text);
    bundle_pack(&packed, text, sizeof text);
    struct bundle_part parts[] = {
        {"/old", "HTTP/1.1 301 Moved\r\nLocation: /\r\nContent-Length: 0\r\n\r\n"},
        {"/", "HTTP/1.1 200 OK\r\n\r\n", packed.memory, packed.size, sizeof text},
        {"/a.png", "HTTP/1.1 200 OK\r\n\r\n", (const uint8_t *)"png", 3, 3},
    };
    struct bundle bundle = {200,   7,
                            parts, 3,
                            2,     (const char *[]){"https://a.example"},
                            1,     (const char *[]){"/b.png", "/c.png"},
                            2};

    CHECK(packed.size < 100 && bundle_write(&written, &bundle));
    buffer_free(&packed);
    return written;
}

static void a_bundle_reads_back(void)
{
    struct buffer written = example(), body = {0};
    struct bundle bundle;

    CHECK(bundle_read(&bundle, written.memory, written.size));
    CHECK(bundle.status == 200 && bundle.shell_digest == 7 && bundle.chain_count == 2);
    CHECK(bundle.origin_count == 1 && !strcmp(bundle.origins[0], "https://a.example"));
    CHECK(bundle.dropped_count == 2 && !strcmp(bundle.dropped[1], "/c.png"));
    CHECK(bundle.part_count == 3 && !strcmp(bundle.parts[2].target, "/a.png"));
    for (size_t i = 0; i < bundle.part_count; i++)
        CHECK(bundle_unpack(&body, &bundle.parts[i]));
    CHECK(body.size == TEXT_SIZE + 3 && !memcmp(body.memory + TEXT_SIZE - 1, "apng", 4));
    bundle_free(&bundle);
    buffer_free(&written);
    buffer_free(&body);
}

static void a_bundle_of_any_other_length_is_refused(void)
{
    struct buffer written = example();
    struct bundle bundle;

    buffer_append(&written, "x", 1);
    for (size_t size = 0; size <= written.size; size++) {
        uint8_t *cut = duplicate(written.memory, size);

        CHECK(bundle_read(&bundle, cut, size) == (size == written.size - 1));
        bundle_free(&bundle);
        free(cut);
    }
    buffer_free(&written);
}

static void a_body_must_have_its_stated_size(void)
{
    struct buffer packed = {0}, body = {0};

    bundle_pack(&packed, text, sizeof text);
    for (size_t size = TEXT_SIZE - 1; size <= TEXT_SIZE + 1; size += 2)
        CHECK(
            !bundle_unpack(&body, &(struct bundle_part){"", "", packed.memory, packed.size, size}));
    CHECK(!body.size);
    buffer_free(&packed);
    buffer_free(&body);
}

static void what_does_not_shrink_is_stored(void)
{
    uint64_t seed = 1;

    for (size_t size = 0; size < 300; size++) {
        struct buffer packed = {0};

        text[size] = (uint8_t)draw(&seed);
        bundle_pack(&packed, text, size);
        CHECK(packed.size == size && (!size || !memcmp(packed.memory, text, size)));
        buffer_free(&packed);
    }
}

static void unpacked_sizes_are_limited(void)
{
    struct bundle_part parts[BUNDLE_BODIES_MAX / BUNDLE_BODY_MAX + 1];
    struct buffer written = {0};
    struct bundle bundle = {.parts = parts, .part_count = COUNT_OF(parts)};

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = (struct bundle_part){"/", "", text, 1, BUNDLE_BODY_MAX};
    CHECK(!bundle_write(&written, &bundle) && !written.size);
    bundle.part_count--;
    CHECK(bundle_write(&written, &bundle));
    parts[0].size++;
    parts[1].size--;
    CHECK(!bundle_write(&written, &bundle));
    buffer_free(&written);
}

int main(void)
{
    a_bundle_reads_back();
    a_bundle_of_any_other_length_is_refused();
    a_body_must_have_its_stated_size();
    what_does_not_shrink_is_stored();
    unpacked_sizes_are_limited();
}
