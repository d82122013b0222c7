/* Makes the response that a local program gets, from a bundle's part or from a plain response. */
#pragma once

#include "http/bundle.h"
#include "reader/fetch.h"

enum refusal {
    REFUSAL_NOT_IN_BUNDLE,
    REFUSAL_DROPPED,
    REFUSAL_NO_SHELL,
    REFUSAL_EXPIRED,
    REFUSAL_BAD_BUNDLE,
    REFUSAL_UNASKED,
    REFUSAL_NO_ICON,
};

void answer_refuse(struct fetch *fetch, enum refusal refusal);

/* For a `file`, which gets the server's own bytes. It leaves a plain response as it is. */
void answer_unwrap(struct fetch *fetch);

/* These three are for a browser, and add the lines of `policy`. None lets it reuse the answer
 * without asking, so what it asks for never depends on its cache. */
void answer_mark_plain(struct fetch *fetch, const struct buffer *policy);
/* For a part of a chain. Returns its status, or 0 if it is malformed. */
unsigned answer_page(struct fetch *fetch, const struct bundle_part *part,
                     const struct buffer *policy);
/* It honours HEAD, a range, and conditions on the tag that it gives. */
void answer_resource(struct fetch *fetch, const struct bundle_part *part,
                     const struct buffer *policy, bool with_cookies);

/* Whether the server wants to be asked again each time. */
bool part_forbids_reuse(const struct bundle_part *part);
