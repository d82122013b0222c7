/* The Evenwire field of a request, which tells the guest what is wanted and under which token to
 * keep an answer that comes too late. A token is used again only when the reader itself repeats
 * that request, so a retry collects the answer and the server does not run it twice. */
#pragma once

#include "reader/request.h"
#include "tunnel/crypto.h"

/* The guest keeps an answer for a minute after the server has finished it. */
#define TOKEN_LIFE (300 * SECOND)

enum {
    TOKEN_SIZE = 16,
    /* Of the field in a `page` or a `file`. */
    TOKEN_FIELD_SIZE = sizeof "Evenwire: page \r\n" - 1 + 2 * TOKEN_SIZE,
    /* The oldest is forgotten to make room for another. */
    TOKENS_MAX = 256,
};

struct token {
    uint8_t bytes[TOKEN_SIZE];
    bool is_reused;
};

struct tokens {
    struct late {
        uint8_t fingerprint[DIGEST_SIZE];
        struct token token;
        nanos until;
    } late[TOKENS_MAX];
    size_t added;
    nanos until; /* of the newest */
};

/* The token that this request last had, if it was too slow, or else a random one. */
struct token tokens_take(struct tokens *tokens, const struct request *request, nanos now);
/* Remembers the token if the guest may be keeping an answer under it. */
void tokens_settle(struct tokens *tokens, const struct request *request, struct token token,
                   enum verdict verdict, nanos now);
/* Adds the field, in place of any that the request has. */
void token_label(struct request *request, struct token token);
