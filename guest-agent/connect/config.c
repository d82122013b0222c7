#include "connect/config.h"

#include <ctype.h>
#include <errno.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <strings.h>

static bool parse_hex(uint8_t *to, size_t size, const char *text)
{
    size_t parsed = 0;

    return OPENSSL_hexstr2buf_ex(to, size, &parsed, text, '\0') == 1 && parsed == size;
}

static bool parse_version(struct config *config, const char *text)
{
    (void)config;
    return parse_number(text, CONFIG_VERSION, CONFIG_VERSION, &(uint64_t){0});
}

static bool parse_endpoint(struct config *config, const char *text)
{
    return endpoints_are_sound(text) && (size_t)snprintf(config->endpoint, sizeof config->endpoint,
                                                         "%s", text) < sizeof config->endpoint;
}

static bool parse_gateway(struct config *config, const char *text)
{
    bool secure = strncasecmp(text, "https://", strlen("https://")) == 0;

    if (!secure && strncasecmp(text, "http://", strlen("http://")) != 0)
        return false;
    const char *authority = strchr(text, '/') + strlen("//");
    size_t size = strcspn(authority, "/");

    config->has_gateway = true;
    return strlen(authority + size) <= strlen("/") &&
           origin_of_authority(&config->gateway, authority, size, secure);
}

static bool parse_cell_size(struct config *config, const char *text)
{
    uint64_t size;
    bool valid = parse_number(text, CELL_SIZE_MIN, CELL_SIZE_MAX, &size);

    config->credentials.cell_size = (uint32_t)size;
    return valid;
}

static bool parse_key_id(struct config *config, const char *text)
{
    return parse_hex(config->credentials.key.id, KEY_ID_SIZE, text);
}

static bool parse_key(struct config *config, const char *text)
{
    return parse_hex(config->credentials.key.secret, KEY_SIZE, text);
}

static bool parse_service_key(struct config *config, const char *text)
{
    config->credentials.is_pinned = true;
    return parse_hex(config->credentials.service_key, KEY_SIZE, text);
}

static const struct setting {
    const char *name, *expected;
    bool (*parse)(struct config *config, const char *text);
    bool is_optional;
} settings[] = {
    {"version", "1, with only plain spaces around it; a later one needs a later gpace",
     parse_version},
    {"endpoint", "HOST:PORT, or [IPV6]:PORT, or up to 8 of those with commas between them",
     parse_endpoint},
    {"gateway", "https://HOST[:PORT] or http://HOST[:PORT], with no path", parse_gateway, true},
    {"cell_size", "a number from 256 to 8972", parse_cell_size},
    {"service_key", "64 hex digits", parse_service_key, true},
    {"key_id", "32 hex digits", parse_key_id},
    {"key", "64 hex digits", parse_key},
};

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t");
}

static char *unquote(char *text)
{
    size_t size = strlen(text);

    if (size < 2 || !strchr("\"'", text[0]) || text[size - 1] != text[0])
        return text;
    text[size - 1] = '\0';
    return text + 1;
}

static char *next_line(char **text)
{
    char *line = *text, *end = line + strcspn(line, "\r\n");

    *text = *end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
    *end = '\0';
    return line;
}

static bool parse_line(struct config *config, char *line, unsigned number, bool *seen,
                       struct error *error)
{
    line[strcspn(line, "#")] = '\0';
    const char *name = trim(strsep(&line, "="));

    if (!*name && !line)
        return true;
    for (size_t i = 0; line && i < COUNT_OF(settings); i++) {
        if (strcasecmp(name, settings[i].name) != 0)
            continue;
        if (seen[i])
            return failed(error, "line %u sets %s a second time", number, settings[i].name);
        seen[i] = true;
        return settings[i].parse(config, unquote(trim(line))) ||
               failed(error, "line %u: %s must be %s", number, settings[i].name,
                      settings[i].expected);
    }
    return failed(error,
                  "line %u is not NAME = VALUE for version, endpoint, gateway, cell_size, "
                  "service_key, key_id or key",
                  number);
}

bool config_parse(struct config *config, char *text, struct error *error)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    bool seen[COUNT_OF(settings)] = {0};
    unsigned number = 1;

    *config = (struct config){0};
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    for (; text; number++)
        if (!parse_line(config, next_line(&text), number, seen, error))
            return false;
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        if (!seen[i] && !settings[i].is_optional)
            return failed(error, "it does not set %s", settings[i].name);
    return true;
}

static bool read_text(char text[CONFIG_SIZE_MAX + 1], const char *path, struct error *error)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return failed(error, "%s", strerror(errno));
    setvbuf(file, NULL, _IONBF, 0); /* or the key would stay in a freed buffer */
    size_t size = fread(text, 1, CONFIG_SIZE_MAX, file);
    int cause = ferror(file) ? errno : 0;

    fclose(file);
    if (cause)
        return failed(error, "%s", strerror(cause));
    return (size < CONFIG_SIZE_MAX && strlen(text) == size) ||
           failed(error, "it is not UTF-8 text of under %d bytes", CONFIG_SIZE_MAX);
}

bool config_load(struct config *config, const char *path, const char *endpoint, struct error *error)
{
    char text[CONFIG_SIZE_MAX + 1] = "";
    struct error cause;
    bool loaded = read_text(text, path, &cause) && config_parse(config, text, &cause);

    secret_wipe(text, sizeof text);
    if (!loaded)
        return failed(error, "cannot use the client config %s: %s", path, cause.text);
    config->has_gateway &= !endpoint;
    return !endpoint || parse_endpoint(config, endpoint) ||
           failed(error, "the endpoint \"%s\" is not HOST:PORT, or [IPV6]:PORT", endpoint);
}
