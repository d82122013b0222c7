/* What a client does with HTTP messages: it names each request, decides whether and when it
 * leaves, answers a page's requests from its bundle, follows video tracks, and makes each call's
 * outcome into a whole response.
 *
 * Nothing in reader/, http/ or tunnel/ does I/O or reads a clock. The program that holds a reader,
 * its home, passes in the time and all bytes, and is told what to send and when to wake:
 *
 *     browser, curl or player                                    HyPace
 *          | HTTP/1 bytes                                 datagrams |
 *     conversation.h  ----  reader.h  ---- calls ----  tunnel/driver.h
 *
 * Each time that the home wakes, it:
 *   1. passes bytes to and from its conversations
 *   2. calls reader_send_due
 *   3. runs the driver, whose calls it leaves for the reader to take
 *   4. calls reader_take_answered until that gives NULL
 *   5. sleeps until the driver's time, reader_deadline or new input, whichever comes first
 *
 * A home also supplies tunnel/crypto.h, and memory for responses (`spool` in the client's options).
 */
#pragma once

#include "reader/pages/pages.h"
#include "tunnel/driver.h"

struct reader_options {
    /* Returns the text with which requests for this host are refused, or NULL to serve them. With
     * no such function, every host is served. */
    const char *(*refuse_host)(const void *context, const char *host);
    const void *context;
    note_bundle_fn *note_bundle; /* for a home that may be stopped while pages are open */

    bool no_video_clock; /* a player sets the pace and the rendition, which leaks the title */
    unsigned video_step_down;
};

struct reader {
    struct reader_options options;
    struct driver *driver;
    struct video_clock clock;
    struct pages pages;
    struct tokens tokens;
};

void reader_init(struct reader *reader, struct driver *driver,
                 const struct reader_options *options);
/* Stop the driver first. Conversations that still wait get no answer, and may then be freed. */
void reader_free(struct reader *reader, nanos now);

/* Makes the calls that are due: local requests, and the slots of video tracks. */
void reader_send_due(struct reader *reader, nanos now);
/* The owner of a conversation that was waiting and now has output, or NULL. */
void *reader_take_answered(struct reader *reader, nanos now);
/* When reader_send_due next has work, or NEVER. */
nanos reader_deadline(const struct reader *reader);
