#include "tunnel/handshake.h"

enum {
    /* The header and the key ID are the Noise prologue, which authenticates them. */
    PROLOGUE_SIZE = HEADER_SIZE + KEY_ID_SIZE,
    KNOCK_PAYLOAD_AT = PROLOGUE_SIZE + KEY_SIZE,
    WELCOME_PAYLOAD_AT = HEADER_SIZE + KEY_SIZE + NOISE_STATIC_SIZE,
    SUITE_AT = 2,
    LABEL_AT = 32,
    VIEW_BYTES_AT = 96,
    DIGEST_AT = 100,
    QUERY_KEYS_AT = 104,
};

_Static_assert(WELCOME_PAYLOAD_AT + QUERY_KEYS_AT + TAG_SIZE == WELCOME_FIXED_SIZE,
               "the query keys have the rest of a welcome");

void knock_write(struct noise *noise, enum suite suite, const struct client_key *key,
                 const struct knock *knock, uint8_t *datagram, size_t size)
{
    memset(datagram, 0, size);
    header_write(datagram, &(struct header){.type = TYPE_KNOCK, .index = knock->previous});
    datagram[SUITE_AT] = (uint8_t)suite;
    memcpy(datagram + HEADER_SIZE, key->id, KEY_ID_SIZE);
    store_le(datagram + KNOCK_PAYLOAD_AT, 4, knock->window);
    store_le(datagram + KNOCK_PAYLOAD_AT + 4, 4, knock->duration_s);
    store_le(datagram + size - TRAILER_SIZE, HINT_SIZE, knock->hint);
    datagram[size - STAMP_SIZE] = knock->lot;
    noise_init(noise, PATTERN_NX, suite, key->secret, datagram, PROLOGUE_SIZE);
    noise_write_first(noise, datagram + PROLOGUE_SIZE, size - PROLOGUE_SIZE - TRAILER_SIZE);
}

const uint8_t *knock_key_id(const uint8_t *datagram)
{
    return datagram + HEADER_SIZE;
}

bool knock_read(struct noise *noise, const struct client_key *key, struct knock *knock,
                uint8_t *datagram, size_t size)
{
    if (datagram[SUITE_AT] > SUITE_CHACHA_POLY)
        return false;
    noise_init(noise, PATTERN_NX, datagram[SUITE_AT], key->secret, datagram, PROLOGUE_SIZE);
    if (!noise_read_first(noise, datagram + PROLOGUE_SIZE, size - PROLOGUE_SIZE - TRAILER_SIZE))
        return false;
    *knock = (struct knock){
        .previous = load32(datagram + HEADER_INDEX_AT),
        .window = load32(datagram + KNOCK_PAYLOAD_AT),
        .duration_s = load32(datagram + KNOCK_PAYLOAD_AT + 4),
        .hint = load_le(datagram + size - TRAILER_SIZE, HINT_SIZE),
    };
    return true;
}

static void write_site(uint8_t *payload, const struct welcome *welcome, size_t size)
{
    payload[6] = true;
    store_le(payload + VIEW_BYTES_AT, 4, welcome->view_bytes);
    store_le(payload + DIGEST_AT, 4, welcome->digest);
    memcpy(payload + QUERY_KEYS_AT, welcome->query_keys, query_keys_room(size));
}

static void read_site(struct welcome *welcome, const uint8_t *payload, size_t size)
{
    welcome->has_pages = true;
    welcome->view_bytes = load32(payload + VIEW_BYTES_AT);
    welcome->digest = load32(payload + DIGEST_AT);
    memcpy(welcome->query_keys, payload + QUERY_KEYS_AT, query_keys_room(size));
}

bool welcome_write(struct noise *noise, const struct identity *identity,
                   const struct welcome *welcome, uint8_t *datagram, size_t size)
{
    uint8_t *payload = datagram + WELCOME_PAYLOAD_AT;

    memset(datagram, 0, size);
    header_write(datagram, &(struct header){.type = TYPE_WELCOME});
    store_le(payload, 4, welcome->index);
    payload[4] = welcome->resumed;
    payload[5] = (uint8_t)welcome->mode;
    store_le(payload + 8, 4, welcome->cell_size);
    store_le(payload + 12, 4, welcome->request_bytes);
    store_le(payload + 16, 4, welcome->spacing_ns);
    store_le(payload + 20, 4, welcome->cells);
    store_le(payload + 24, 6, (uint64_t)(welcome->uptime / MICROSECOND));
    memcpy(payload + LABEL_AT, welcome->label, LABEL_MAX);
    if (welcome->has_pages)
        write_site(payload, welcome, size);
    return noise_write_second(noise, identity, datagram + HEADER_SIZE, size - HEADER_SIZE);
}

bool welcome_read(struct noise *noise, struct welcome *welcome, uint8_t *datagram, size_t size)
{
    const uint8_t *payload = datagram + WELCOME_PAYLOAD_AT;

    if (!noise_read_second(noise, datagram + HEADER_SIZE, size - HEADER_SIZE))
        return false;
    *welcome = (struct welcome){
        .index = load32(payload),
        .resumed = payload[4] != 0,
        .mode = payload[5],
        .cell_size = load32(payload + 8),
        .request_bytes = load32(payload + 12),
        .view_bytes = load32(payload + 12),
        .spacing_ns = load32(payload + 16),
        .cells = load32(payload + 20),
        .uptime = (nanos)load_le(payload + 24, 6) * MICROSECOND,
    };
    memcpy(welcome->label, payload + LABEL_AT, LABEL_MAX);
    if (payload[6])
        read_site(welcome, payload, size);
    return welcome_is_sound(welcome);
}

static bool is_made_of(const char *text, size_t longest, const char *letters)
{
    return !text[longest] && !text[strspn(text, letters)];
}

bool welcome_is_sound(const struct welcome *welcome)
{
    if (!is_made_of(welcome->label, LABEL_MAX, LABEL_LETTERS) ||
        !is_made_of(welcome->query_keys, QUERY_KEYS_MAX, QUERY_KEYS_LETTERS) ||
        welcome->view_bytes > welcome->request_bytes)
        return false;
    if (welcome->mode == MODE_NO_SCHEDULES || welcome->mode == MODE_OTHER_SIZE)
        return true;
    if (welcome->mode == MODE_CONSTANT)
        return welcome->spacing_ns > 0 && welcome->cells > 0;
    return welcome->mode == MODE_EXCHANGE && welcome->request_bytes <= REQUEST_BYTES_MAX;
}
