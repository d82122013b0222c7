/* Makes a page view one exchange: it decides which local requests leave, and answers the others
 * from the shell and from bundles. It does no I/O and reads no clock. What leaves goes through the
 * session clock. docs/reference/bundles.md gives the reasons.
 *
 * Its one timer, which sends nothing when it runs out (loading.h has two more):
 *   sequel  after a redirect, the browser's next request is answered from the same bundle
 */
#pragma once

#include "reader/pages/loading.h"
#include "reader/video/video.h"

#define PAGE_SEQUEL (10 * SECOND)
/* A shell that a bundle calls for leaves this long after it, which hides the work of reading it. */
#define SHELL_DELAY (50 * MILLISECOND)

enum shell_state {
    SHELL_NONE,
    SHELL_COMING,
    SHELL_HELD,
    SHELL_FAILED, /* an older one may still be in the store */
};

enum remedy {
    REMEDY_NONE,
    REMEDY_SHELL, /* the shell was fetched again */
    REMEDY_BOTH,  /* and then the page and the shell together */
};

/* Hears of each bundle that has arrived. `asker` is the conversation that asked, or NULL for the
 * shell. */
typedef void note_bundle_fn(const void *asker, const struct kept *kept);

struct pages {
    note_bundle_fn *note_bundle; /* or NULL */
    const struct client *client; /* for its terms */
    struct video_clock *clock;
    struct store store;
    struct buffer policy;
    struct loading loading;

    enum shell_state shell;
    /* What has been tried to make the first of `arrived` and the shell fit. */
    enum remedy remedy;
    bool awaits_repeat; /* of that page */
    /* While the shell is coming, pages that have arrived wait for it, and so do their requests. */
    struct fetch_list arrived, asking;
    struct fetch_list answered;
};

void pages_init(struct pages *pages, const struct client *client, struct video_clock *clock);
void pages_free(struct pages *pages);
/* Takes back a bundle that an earlier reader noted. The terms must be known, and no page asked for.
 * False if the bytes are no bundle. */
bool pages_restore(struct pages *pages, const uint8_t *data, size_t size);

/* One answer for `asker` follows. `parsed` is the whole request in `message`. */
void pages_ask(struct pages *pages, const struct http *parsed, const uint8_t *message, void *asker,
               nanos now);
/* A fetch for its asker, who then frees it. */
struct fetch *pages_take_answer(struct pages *pages, nanos now);
