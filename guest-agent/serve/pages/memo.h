/* Remembers packed bodies by a hash of their content, so that the work is done once for all
 * readers. Only a request to which the server has just given the same bytes can find one. Any
 * thread may call it. */
#pragma once

#include "tunnel/buffer.h"
#include "tunnel/crypto.h"
#include "tunnel/table.h"

#include <pthread.h>

struct packed {
    struct buffer bytes;
    size_t size;              /* unpacked */
    struct buffer references; /* as scan.h lists them */
};

struct memo {
    pthread_mutex_t lock;
    uint8_t salt[KEY_SIZE];
    struct table by_key;
    TAILQ_HEAD(, note) notes; /* the least recently used first */
    size_t bytes;
};

void memo_init(struct memo *memo);
void memo_free(struct memo *memo);
/* `manner` is everything besides the body that the result depends on. */
void memo_key(const struct memo *memo, uint8_t key[DIGEST_SIZE], const struct buffer *manner,
              const struct buffer *body);
/* Both copy. */
bool memo_find(struct memo *memo, const uint8_t key[DIGEST_SIZE], struct packed *packed);
void memo_add(struct memo *memo, const uint8_t key[DIGEST_SIZE], const struct packed *packed);

void packed_free(struct packed *packed);
