/* A client's series of knocks, and what their answers say.
 *
 * If the knocks go unanswered, each is joined by one of the smallest size. An answer to that alone
 * shows that the host is there, and that the path drops full cells. */
#pragma once

#include "tunnel/batch.h"
#include "tunnel/handshake.h"

/* What a client config says. */
struct credentials {
    struct client_key key;
    bool is_pinned;
    uint8_t service_key[KEY_SIZE];
    uint32_t cell_size;
};

struct knocker {
    uint8_t *datagrams; /* the knock and the short one, or NULL between series */
    struct noise noise, short_noise;
    nanos began, due;
    uint32_t sent;
    enum verdict obstacle; /* why the last series has made no tunnel */
};

void knocker_start(struct knocker *knocker, const struct credentials *credentials, enum suite suite,
                   const struct knock *knock, nanos now);
void knocker_stop(struct knocker *knocker);
/* The same datagram is repeated, so that a slow answer still fits it. */
void knocker_send(struct knocker *knocker, const struct credentials *credentials,
                  struct batch *batch);
/* True for a welcome that makes or resumes a tunnel. The caller wipes `noise` in any case. */
bool knocker_hear(struct knocker *knocker, const struct credentials *credentials,
                  const struct datagram *datagram, struct noise *noise, struct welcome *terms);

static inline bool is_knocking(const struct knocker *knocker)
{
    return knocker->datagrams;
}
