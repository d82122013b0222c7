/* The memory that a host and a guest share: a header, and a queue of records each way. The same
 * layout serves a memfd, ivshmem and grant pages. docs/reference/hypace.md describes it.
 *
 * Neither side trusts the other. Each keeps its own index in private, reads the other's once and
 * checks it, and copies a record out before looking at it. */
#pragma once

#include "tunnel/base.h"

#include <stdatomic.h>

enum {
    RING_VERSION = 1,
    RING_HEADER_SIZE = 4096,
    RECORD_HEADER_SIZE = 16,
    RECORD_MAX = 32768,
    BLUR_SLOTS = 16,
};

#define RING_SIZE_MIN (256 * KIB)
#define RING_SIZE_MAX (256 * MIB)

enum record_kind {
    RECORD_DATA = 1,    /* more of a request or a response */
    RECORD_END = 2,     /* the last of it */
    RECORD_FAIL = 3,    /* to the host: there will be no response; one byte of verdict */
    RECORD_SID = 4,     /* to the host: the sid that the guest names; 8 bytes */
    RECORD_CANCEL = 5,  /* to the guest: this exchange or session is over; one byte of verdict */
    RECORD_RESET = 6,   /* to the guest: all of them are */
    RECORD_FRAME = 7,   /* one frame of a session */
    RECORD_CREDIT = 8,  /* to the guest: a session's room, as below */
    RECORD_BEGIN = 9,   /* to the guest: a request follows. One that joined later ignores it */
    RECORD_PROBE = 10,  /* empty. A guest that is still at work sends one back */
    RECORD_RECIPE = 11, /* to the guest, between a request's beginning and its data */
};

/* A recipe may take several records. Joined, they hold the bytes that the response may have (u64),
 * the site's recipe, and then the name's. */
enum {
    RECIPE_TEXT_AT = 8,
};

/* A recipe's records have the request's ID with this bit set. A guest that does not know them then
 * takes them for another exchange's, and relays the request plainly. */
#define RECIPE_ID_BIT ((uint64_t)1 << 63)

/* A credit is three u64: the stream's bytes that the host has, how many it will take in all, and
 * whether an earlier guest had frames of this session. */
enum {
    CREDIT_SIZE = 24,
};

/* A beginning is a u64 that all requests of one tunnel share, the service's label padded with
 * zeros, and its origins. For a published site, a zero and its release (u64) follow. */
enum {
    BEGIN_LABEL_AT = 8,
    BEGIN_ORIGINS_AT = 72,
    BEGIN_RELEASE_SIZE = 9,
};

struct record {
    uint32_t size; /* of the payload, which is padded to 16 bytes */
    uint32_t kind;
    uint64_t id;
};

struct queue_indices {
    _Alignas(128) _Atomic uint64_t head; /* bytes ever written */
    _Alignas(128) _Atomic uint64_t tail; /* bytes ever read */
};

/* One request for time blurring, and the host's word on it. ring/blur.h reads and writes them. */
struct blur_slot {
    _Atomic uint64_t request, answer;
};

struct ring_header {
    _Atomic uint64_t magic;
    _Atomic uint32_t version;
    _Atomic uint32_t guest_boots;        /* the guest adds one each time that it opens the ring */
    _Alignas(128) _Atomic uint32_t bell; /* a futex; the host changes it to wake the guest */
    _Atomic uint32_t guest_wants_room;
    struct queue_indices to_guest, to_host;
    struct blur_slot blur[BLUR_SLOTS];
};

struct queue {
    struct queue_indices *indices;
    uint8_t *data;
    uint64_t own; /* this side's index */
};

struct ring {
    struct ring_header *header;
    size_t size, queue_size;
    struct queue in, out;
    bool polled; /* bell_ring has found that no futex can live here */
};

bool ring_size_valid(size_t size);
/* The host formats the ring unless a guest may be using it already. */
void ring_open_host(struct ring *ring, void *memory, size_t size);

enum ring_state {
    RING_OPEN,
    RING_UNFORMATTED, /* no host has attached it yet */
    RING_OTHER_VERSION,
};

/* The guest skips whatever an earlier guest left unread. */
enum ring_state ring_open_guest(struct ring *ring, void *memory, size_t size);

/* The free bytes, less one record's header. */
size_t ring_room(const struct ring *ring);
/* Whether the other side has read all that this side wrote, and how far it has come. */
bool ring_all_read(const struct ring *ring, uint64_t *position);
/* How many bytes the other side says that it has ever written. */
uint64_t ring_arrived(const struct ring *ring);
bool ring_put(struct ring *ring, enum record_kind kind, uint64_t id, const void *payload,
              size_t size);

enum peeked {
    PEEKED_NOTHING,
    PEEKED_RECORD,
    PEEKED_FAULT, /* the queue made no sense, and has been skipped */
};

enum peeked ring_peek(struct ring *ring, struct record *record);
/* Copies the payload of the record just peeked, unless `payload` is NULL, and moves past it. */
void ring_take(struct ring *ring, const struct record *record, void *payload);
