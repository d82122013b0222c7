/* Answers that a retry may yet collect, filed under their requests' tokens. This decides which to
 * keep and for how long. It holds no bytes itself. */
#pragma once

#include "serve/forward.h"
#include "tunnel/crypto.h"
#include "tunnel/table.h"

/* In the order in which they are given up when memory is short. */
enum shelf {
    SHELF_SAFE,   /* the server could be asked again */
    SHELF_UNSAFE, /* it must not be */
    SHELF_LOST,   /* only the fact is left that the server has had an unsafe request */
    SHELF_COUNT,
};

struct claim {
    struct entry entry;
    uint8_t key[DIGEST_SIZE];
    bool filed, shelved;
    enum shelf shelf;
    size_t bytes;
    nanos expiry;
    TAILQ_ENTRY(claim) link;
};

struct late {
    uint8_t salt[KEY_SIZE];
    struct table by_key;
    TAILQ_HEAD(, claim) shelves[SHELF_COUNT]; /* the oldest first */
    size_t bytes[SHELF_COUNT];
};

void late_init(struct late *late);
/* Makes the claim that this request has, and returns an earlier one that is equal, if any. */
struct claim *late_match(struct late *late, struct claim *claim, const struct forward *request);
void late_file(struct late *late, struct claim *claim);
void late_forget(struct late *late, struct claim *claim);

/* A claim is on a shelf while its answer is only being kept. Its time starts when it is put there,
 * and a further call only changes its bytes. */
void late_shelve(struct late *late, struct claim *claim, size_t bytes, nanos now);
void late_unshelve(struct late *late, struct claim *claim);

/* The claim whose time ends first, or NULL. */
struct claim *late_oldest(const struct late *late);
/* The claim to give up next, or NULL if the rest are within the limits. */
struct claim *late_surplus(const struct late *late);
