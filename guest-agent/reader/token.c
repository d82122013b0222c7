#include "reader/token.h"

#include <stdio.h>

/* Whether a field may differ between a request and the browser's reload of it. */
static bool is_incidental(struct span name, const uint8_t *message)
{
    static const char *const names[] = {
        "cache-control", "connection", "origin",   "pragma",
        "priority",      "referer",    "evenwire", "upgrade-insecure-requests",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_span_is(name, message, names[i]))
            return true;
    return http_span_is((struct span){name.at, MIN(name.size, 4)}, message, "sec-");
}

/* The fields' hashes are added up, because a reload may also change their order. */
static void take_fingerprint(uint8_t sum[DIGEST_SIZE], const struct request *request)
{
    const uint8_t *message = request->message;
    uint8_t digest[DIGEST_SIZE];
    struct http parsed;

    request_parse(&parsed, request);
    sha256(sum, message, request->target.at + request->target.size, "", 0);
    sha256(sum, sum, DIGEST_SIZE, message + parsed.head_size, request->size - parsed.head_size);
    sum[0] ^= (uint8_t)request->view;
    for (const struct field *each = parsed.fields; each < parsed.fields + parsed.field_count;
         each++) {
        if (is_incidental(each->name, message))
            continue;
        sha256(digest, message + each->name.at, each->name.size + 1, message + each->value.at,
               each->value.size);
        for (size_t at = 0; at < DIGEST_SIZE; at += 8)
            store_le(sum + at, 8, load_le(sum + at, 8) + load_le(digest + at, 8));
    }
}

static struct late *find(struct tokens *tokens, const struct request *request, nanos now)
{
    uint8_t fingerprint[DIGEST_SIZE];

    take_fingerprint(fingerprint, request);
    for (struct late *late = tokens->late; late < tokens->late + TOKENS_MAX; late++)
        if (now < late->until && memcmp(late->fingerprint, fingerprint, DIGEST_SIZE) == 0)
            return late;
    return NULL;
}

struct token tokens_take(struct tokens *tokens, const struct request *request, nanos now)
{
    struct late *late = now < tokens->until ? find(tokens, request, now) : NULL;
    struct token token = {0};

    if (late) {
        late->until = 0;
        return late->token;
    }
    random_bytes(token.bytes, TOKEN_SIZE);
    return token;
}

void tokens_settle(struct tokens *tokens, const struct request *request, struct token token,
                   enum verdict verdict, nanos now)
{
    /* A retry that may not have reached the guest leaves the answer there for the next one. */
    bool is_uncollected = token.is_reused && verdict >= VERDICT_REQUEST_TOO_LARGE;

    if (verdict != VERDICT_TOO_SLOW && !is_uncollected)
        return;
    struct late *late = &tokens->late[tokens->added++ % TOKENS_MAX];

    take_fingerprint(late->fingerprint, request);
    late->token = token;
    late->token.is_reused = true;
    late->until = tokens->until = now + TOKEN_LIFE;
}

void token_label(struct request *request, struct token token)
{
    static const char *const views[] = {
        [VIEW_FILE] = "file", [VIEW_PAGE] = "page", [VIEW_SHELL] = "shell"};
    char digits[2 * TOKEN_SIZE + 1], field[TOKEN_FIELD_SIZE + 2];

    for (size_t i = 0; i < TOKEN_SIZE; i++)
        snprintf(digits + 2 * i, 3, "%02x", token.bytes[i]);
    snprintf(field, sizeof field, "Evenwire: %s %s\r\n", views[request->view], digits);
    request_rewrite(request, (const char *const[]){"evenwire", NULL}, field);
}
