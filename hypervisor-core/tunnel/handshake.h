/* The two handshake datagrams: the client's knock and the host's welcome. Both have one size,
 * so a host never sends more than it was sent. Only a full cell makes a tunnel, so a path with too
 * small an MTU fails here. */
#pragma once

#include "tunnel/noise.h"

#define WELCOME_DELAY (10 * MILLISECOND)
#define LABEL_LETTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

struct client_key {
    uint8_t id[KEY_ID_SIZE];
    uint8_t secret[KEY_SIZE];
};

struct knock {
    uint32_t previous;   /* the index of a tunnel that has gone quiet, or 0 */
    uint32_t window;     /* cells that the client can hold while it is not reading */
    uint32_t duration_s; /* constant mode: the session that the client wants; 0 is the longest */
    /* A client sends the start of the service key that it pins, by which a gateway routes the
     * knock. The gateway replaces it with a tag that stands for the reader's address. */
    uint64_t hint;
    uint8_t lot; /* by which a gateway spreads clients over hosts, which never read it */
};

struct welcome {
    uint32_t index;
    bool resumed; /* the host still holds `previous`: carry on with it and its keys */
    enum mode mode;
    uint32_t cell_size;
    uint32_t request_bytes;    /* the room in a request that has a body */
    uint32_t view_bytes;       /* and in one that has none; the same, without a site */
    uint32_t spacing_ns;       /* constant mode: between cells */
    uint32_t cells;            /* constant mode: in the session, each way */
    nanos uptime;              /* of the service on this host */
    char label[LABEL_MAX + 1]; /* the service's name, or empty */

    /* Of a site. Without one they are false, 0 and empty. */
    bool has_pages;
    uint32_t digest; /* each response repeats the one in force, so that a change shows */
    char query_keys[QUERY_KEYS_MAX + 1]; /* with commas between them */
};

void knock_write(struct noise *noise, enum suite suite, const struct client_key *key,
                 const struct knock *knock, uint8_t *datagram, size_t size);
const uint8_t *knock_key_id(const uint8_t *datagram);
bool knock_read(struct noise *noise, const struct client_key *key, struct knock *knock,
                uint8_t *datagram, size_t size);
bool welcome_write(struct noise *noise, const struct identity *identity,
                   const struct welcome *welcome, uint8_t *datagram, size_t size);
bool welcome_read(struct noise *noise, struct welcome *welcome, uint8_t *datagram, size_t size);
/* Whether a client can safely act on these terms. */
bool welcome_is_sound(const struct welcome *welcome);
