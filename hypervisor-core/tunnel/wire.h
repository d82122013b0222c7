/* The wire format and its limits. docs/protocol.md describes both in full. */
#pragma once

#include "tunnel/base.h"

enum {
    WIRE_VERSION = 2,

    KEY_SIZE = 32,
    KEY_ID_SIZE = 16,
    TAG_SIZE = 16,
    NAME_HASH_SIZE = 12,
    ENTRY_MARK_SIZE = 6, /* an entry's hash starts with this much of that of "\0entry" */

    HEADER_SIZE = 12,
    HEADER_INDEX_AT = 8,
    CELL_FIELDS_SIZE = 20,
    CELL_OVERHEAD = HEADER_SIZE + CELL_FIELDS_SIZE + TAG_SIZE,
    CELL_SIZE_MIN = 256,
    CELL_SIZE_DEFAULT = 1232,
    CELL_SIZE_MAX = 8972,

    /* A knock ends with a trailer that is outside its Noise message: a hint, and then a stamp. */
    HINT_SIZE = 8,
    STAMP_SIZE = 16,
    TRAILER_SIZE = HINT_SIZE + STAMP_SIZE,

    ACK_SIZE = 128,
    ACK_RANGES = 9,

    /* A request opens with two hashes: of its name with its byte range, and of its name. */
    REQUEST_PREFIX_SIZE = 2 * NAME_HASH_SIZE,
    REQUEST_BYTES_MAX = 1 << 20,
    /* A response opens with the next video segment's sid (u64), its own duration in µs (u32), and
     * the digest of the site's terms that are in force (u32). */
    RESPONSE_PERIOD_AT = 8,
    RESPONSE_DIGEST_AT = 12,
    RESPONSE_PREFIX_SIZE = 16,

    /* A site's query keys, with commas between them. A small cell has room for fewer. */
    QUERY_KEYS_MAX = 512,
    WELCOME_FIXED_SIZE = 212,

    /* A service's name in a welcome is one label of a host name. */
    LABEL_MAX = 63,
    /* A service's public origins. Each is at most "https://", 253 letters and ":65535". */
    ORIGINS_MAX = 16,
    ORIGINS_SIZE_MAX = ORIGINS_MAX * 268,

    /* Exchange 0 is a ping: one dummy, acknowledged and forgotten. */
    EXCHANGE_PING = 0,
    EXCHANGE_FIRST = 1,
    CLIENT_EXCHANGES_MAX = 64,
    /* The host frees an exchange later than the client does, so it allows more. */
    HOST_EXCHANGES_MAX = 4 * CLIENT_EXCHANGES_MAX,
};

#define QUERY_KEYS_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~:[],"
#define CAPACITY_MAX (1280 * MIB)
#define COUNTER_LIMIT ((uint64_t)1 << 48)

enum datagram_type {
    TYPE_KNOCK = 1,
    TYPE_WELCOME = 2,
    TYPE_CELL = 3,
    TYPE_ACK = 4,
    TYPE_MOVE = 5, /* from a gateway, in the clear: the tunnel's host is about to leave */
};

/* The client picks one, and names it in its knock. */
enum suite {
    SUITE_AES_GCM = 0,
    SUITE_CHACHA_POLY = 1,
};

enum mode {
    MODE_EXCHANGE = 0,
    MODE_CONSTANT = 1,
    /* These are only in a welcome, which then makes no tunnel. */
    MODE_NO_SCHEDULES = 2,
    MODE_OTHER_SIZE = 3, /* the knock was of the smallest size, and the service's cells are not */
};

/* How a message ended. It travels, encrypted, in the message's last cell. */
enum verdict {
    VERDICT_OK = 0,
    VERDICT_TOO_LARGE = 1,
    VERDICT_TOO_SLOW = 2,
    VERDICT_NO_GUEST = 3,
    VERDICT_GUEST_FAILED = 4,
    VERDICT_UPSTREAM_UNREACHABLE = 5,
    VERDICT_UPSTREAM_BROKE = 6,
    /* The client reaches these by itself. */
    VERDICT_REQUEST_TOO_LARGE = 7,
    VERDICT_NO_ROOM = 8,
    VERDICT_UNREACHABLE = 9,
    VERDICT_TUNNEL_LOST = 10,
    VERDICT_NO_SCHEDULES = 11,
    VERDICT_PATH_MTU = 12,
    VERDICT_WRONG_CELL_SIZE = 13,
    VERDICT_WRONG_SERVICE = 14,
};

/* The only clear text of a cell or an acknowledgement, and also its nonce. */
struct header {
    enum datagram_type type;
    uint64_t counter;
    uint32_t index; /* names the tunnel; the low byte names the host's thread */
};

struct cell {
    uint32_t exchange;
    uint32_t number;
    uint32_t total;  /* cells in the message; in a stream, the bytes that the sender has consumed */
    uint32_t offset; /* of the payload in the message; it wraps in a stream */
    uint16_t length; /* 0 in a dummy */
    uint8_t verdict;
    const uint8_t *payload;
};

enum ack_flags {
    ACK_CHALLENGE = 1, /* "echo this token from your new address" */
    ACK_ECHO = 2,
};

struct ack {
    uint64_t largest;
    nanos delay;     /* from the arrival stamp of `largest` to this release */
    uint32_t window; /* cells that this end can hold while it is not reading */
    uint8_t flags;
    uint64_t token;
    uint8_t range_count;
    /* Newest first: `count` counters, of which the highest is `largest - below`. */
    struct {
        uint32_t below, count;
    } ranges[ACK_RANGES];
};

/* What a welcome has room for, beside its other terms. */
static inline size_t query_keys_room(size_t cell_size)
{
    return MIN(QUERY_KEYS_MAX, cell_size - WELCOME_FIXED_SIZE);
}

void header_write(uint8_t *datagram, const struct header *header);
bool header_read(struct header *header, const uint8_t *datagram, size_t size);
bool is_move_notice(const uint8_t *datagram, size_t size, uint32_t index);

/* These work on a whole datagram whose body is in the clear. */
void cell_write(uint8_t *datagram, const struct cell *cell);
bool cell_read(struct cell *cell, const uint8_t *datagram, size_t size);
void ack_write(uint8_t *datagram, const struct ack *ack);
bool ack_read(struct ack *ack, const uint8_t *datagram);

/* A short stable code, such as "too-large", and a sentence for a person. */
const char *verdict_code(enum verdict verdict);
const char *verdict_text(enum verdict verdict);
