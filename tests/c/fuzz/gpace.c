/* What gpace reads from people, clients and servers: a client config, a request's target, a list
 * of origins, a request, a response and a gateway's WebSocket. A message comes in two pieces, as a
 * socket may give it. */
#include "check.h"
#include "connect/config.h"
#include "connect/upgrade.h"
#include "http/name.h"
#include "serve/reply.h"

static void try_config(const uint8_t *data, size_t size)
{
    char *text = must(strndup((const char *)data, size));
    struct config config;
    struct error error;

    if (config_parse(&config, text, &error))
        CHECK(config.credentials.cell_size >= CELL_SIZE_MIN && strchr(config.endpoint, ':'));
    free(text);
}

static void try_name(const uint8_t *data, size_t size)
{
    char *name = duplicate(data, size);
    size_t length = name_of_target(name, size);
    char *again = duplicate(name, length);

    CHECK(name_of_path(again, length) == length && memcmp(again, name, length) == 0);
    free(again);
    free(name);
}

static size_t parse(struct http *http, llhttp_type_t type, const uint8_t *data, size_t size,
                    size_t split)
{
    http_init(http, type);
    size_t parsed = split ? http_feed(http, data, split) : 0;

    return parsed + (split < size ? http_feed(http, data + split, size - split) : 0);
}

static bool start(struct forward *forward, const uint8_t *request, size_t size)
{
    *forward = (struct forward){.site.server = {{.host = "up", .port = 8080}}};
    site_add_origins(&forward->site, "https://a.example,http://b.example:81");
    return forward_read(forward, request, size, "wiki");
}

/* Each spelling of an origin gives one that reads back as itself. */
static void try_origins(const uint8_t *data, size_t size)
{
    char *text = must(strndup((const char *)data, size));
    struct site site = {0};

    site_add_origins(&site, text);
    for (const struct origin *each = site.origins; each < site.origins + site.origin_count;
         each++) {
        struct buffer written = {0};
        struct origin again;

        origin_write_authority(&written, each);
        CHECK(origin_of_authority(&again, (char *)written.memory, written.size, each->secure) ||
              each->host[0] == '.');
        CHECK(origin_equal(&again, each) || each->host[strlen(each->host) - 1] == '.');
        buffer_free(&written);
    }
    free(text);
}

/* The server gets one request, in which every line is a field that the parser saw. */
static void check_forwarded(const struct forward *forward)
{
    struct buffer sent = {0};
    struct forward again;
    size_t lines = 0;

    forward_write(forward, &sent);
    bool whole = start(&again, sent.memory, sent.size);

    CHECK(whole || again.parsed.head_too_large);
    for (size_t i = 0; i < again.parsed.head_size; i++)
        lines += sent.memory[i] == '\n' || sent.memory[i] == '\r';
    CHECK(!whole || lines == 2 * (again.parsed.field_count + 2));
    CHECK(!whole || sent.size == again.parsed.head_size + forward->body.size);
    CHECK(!whole || !http_field(&again.parsed, sent.memory, "x-forwarded-for"));
    CHECK(!whole || !http_field(&again.parsed, sent.memory, "transfer-encoding"));
    forward_free(&again);
    buffer_free(&sent);
}

static void try_request(const uint8_t *data, size_t size, size_t split)
{
    struct forward forward;
    struct http pieces;

    if (start(&forward, data, size)) {
        CHECK(parse(&pieces, HTTP_REQUEST, data, size, split) == size && pieces.done);
        CHECK(pieces.field_count == forward.parsed.field_count &&
              !memcmp(pieces.fields, forward.parsed.fields,
                      pieces.field_count * sizeof(struct field)));
        check_forwarded(&forward);
    }
    forward_free(&forward);
}

/* The reader gets a head with the same framing, which does not redirect to the site's names. */
static void check_reply(const struct http *response, const uint8_t *data,
                        const struct forward *forward)
{
    struct buffer head = {0};
    struct origin origin;
    struct http again;

    reply_write_head(&head, response, data, forward);
    parse(&again, HTTP_RESPONSE, head.memory, head.size, 0);
    CHECK(again.head_too_large || (again.head_done && again.head_size == head.size &&
                                   again.stated_length == response->stated_length));
    const struct field *location = http_field(&again, head.memory, "location");

    if (location && again.head_done) {
        char *url = http_span_text(location->value, head.memory);

        CHECK(!origin_of_url(&origin, url) || !site_owns(&forward->site, &origin));
        free(url);
    }
    buffer_free(&head);
}

static void try_response(const uint8_t *data, size_t size, size_t split)
{
    static const uint8_t request[] = "GET /a HTTP/1.1\r\nHost: wiki.localhost\r\n\r\n";
    struct forward forward;
    struct http response;

    parse(&response, HTTP_RESPONSE, data, size, split);
    if (!response.head_done || response.failed)
        return;
    CHECK(start(&forward, request, sizeof request - 1));
    reply_detour(&response, data, &forward);
    reply_sid(&response, data);
    check_reply(&response, data, &forward);
    forward_free(&forward);
}

static bool feed_websocket(struct websocket *websocket, const uint8_t *data, size_t size)
{
    buffer_append(&websocket->in, data, size);
    return websocket_read(websocket, &(struct error){0});
}

/* The bytes are read as the answer to the upgrade, or as what follows a good one. */
static void try_websocket(const uint8_t *data, size_t size, size_t split, bool is_open)
{
    static struct websocket websocket;
    size_t carried = 0;

    is_open ? open_websocket(&websocket) : start_websocket(&websocket);
    if (feed_websocket(&websocket, data, split))
        feed_websocket(&websocket, data + split, size - split);
    for (struct datagram datagram; websocket_peek(&websocket, &datagram);) {
        carried += datagram.size;
        websocket_drop(&websocket);
    }
    CHECK(carried <= size && !websocket.arrived.size && websocket.is_open == is_open);
    websocket_free(&websocket);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    try_config(data + 1, size - 1);
    try_name(data + 1, size - 1);
    try_origins(data + 1, size - 1);
    try_request(data + 1, size - 1, data[0] % size);
    try_response(data + 1, size - 1, data[0] % size);
    try_websocket(data + 1, size - 1, data[0] % size, data[1] != 'H');
    return 0;
}
