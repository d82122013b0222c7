/* What gpace reads from people and from servers: a client config, a request's target, and a
 * response's head, the last in two pieces as a socket might deliver it. */
#include "check.h"
#include "gpace/config.h"
#include "gpace/head.h"
#include "gpace/name.h"

static void try_config(const uint8_t *data, size_t size)
{
    char *text = must(strndup((const char *)data, size));
    struct config config;
    struct error error;

    if (config_parse(&config, text, &error))
        CHECK(config.cell_size >= CELL_SIZE_MIN && strchr(config.endpoint, ':'));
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

static size_t parse(struct http *http, enum http_parser_type type, const uint8_t *data, size_t size,
                    size_t split)
{
    http_init(http, type);
    size_t parsed = split ? http_feed(http, data, split) : 0;

    return parsed + (split < size ? http_feed(http, data + split, size - split) : 0);
}

static void try_http(const uint8_t *data, size_t size, size_t split)
{
    struct origin origin = {.upstream_host = "up", .upstream_port = 80};
    struct buffer message = {0};
    struct http http;

    parse(&http, HTTP_REQUEST, data, size, split);
    if (http.done) {
        CHECK(http.target.at + http.target.size <= http.size && http.size <= size);
        origin_of_request(&origin, &http, data);
    }
    size_t parsed = parse(&http, HTTP_RESPONSE, data, size, split);

    if (!http.head_done || http.failed)
        return;
    buffer_append(&message, data, parsed);
    head_rewrite(&http, &message, &origin);
    CHECK(message.size <= parsed);
    buffer_free(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 2)
        return 0;
    try_config(data + 1, size - 1);
    try_name(data + 1, size - 1);
    try_http(data + 1, size - 1, data[0] % size);
    return 0;
}
