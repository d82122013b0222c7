/* A reader of a site, between any browser and any guest. The input is a list of steps, with a form
 * feed after each: its first byte says what happens, and the rest is a request, a head or a whole
 * response. Every asker must get its answer. */
#include "reader/browsing.h"

enum {
    STEPS_MAX = 32,
};

static void answer_in_bundle(struct browsing *b, size_t position, uint8_t choice, const char *text)
{
    const char *origins[] = {text};
    struct bundle bundle = {
        .chain_count = choice & 3,
        .shell_digest = (choice >> 2 & 3U) * 0x100000001U,
        .origins = origins,
        .origin_count = 1,
    };

    end_bundle(b, position, bundle,
               SAMPLES({"/", text, text}, {"/a", text, "0123456789"}, {"/b", OK_HEAD, text},
                       {text, OK_HEAD}, {"/c"}));
}

static void take_step(struct browsing *b, uint8_t kind, const uint8_t *data, size_t size)
{
    char *text = must(strndup((const char *)data, size));
    size_t open = calls_open(b), position = open ? (kind >> 3 & 1) % open : 0;

    if ((kind & 7) == 0)
        send_bytes(b, data, size);
    else if ((kind & 7) == 1)
        pass(b, (kind >> 3) * SECOND / 4);
    else if ((kind & 7) == 2)
        b->driver.client.terms.has_pages ^= true;
    else if (open && (kind & 7) == 3)
        end_call(b, call_at(b, position), VERDICT_OK, data, size);
    else if (open && (kind & 7) == 4)
        end_failed(b, position, VERDICT_TOO_SLOW);
    else if (open)
        answer_in_bundle(b, position, kind >> 4, text);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct browsing *b = browsing_new(true);

    for (size_t at = 0, steps = 0; at < size && steps < STEPS_MAX; steps++) {
        const uint8_t *end = memchr(data + at + 1, '\f', size - at - 1);
        size_t length = end ? (size_t)(end - data) - at : size - at;

        take_step(b, data[at], data + at + 1, length - 1);
        at += length + 1;
    }
    for (pass(b, SECOND); calls_open(b); pass(b, SECOND))
        end_failed(b, 0, VERDICT_TUNNEL_LOST);
    for (size_t i = 0; i < b->tab_count; i++)
        CHECK(conversation_phase(b->tabs[i].conversation) != PHASE_WAITING);
    browsing_free(b);
    return 0;
}
