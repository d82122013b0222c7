#include "serve/url.h"

#include "serve/bytes.h"

#include <ctype.h>

#define SCHEME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+-."
#define ESCAPED_IN_PATH "\"<>^`{|}"
#define ESCAPED_IN_QUERY "\"<>'"

enum {
    /* Enough for a scheme, a user's name, and the longest host and port. */
    ORIGIN_TEXT_MAX = 512,
};

/* A browser ignores white space around a URL, and line breaks within it. The fragment goes too. */
static char *tidied(const char *url, size_t size)
{
    char *text = must(malloc(size + 1));
    size_t length = 0;

    while (size && (uint8_t)url[size - 1] <= ' ')
        size--;
    for (size_t i = 0; i < size && url[i] != '#'; i++)
        if (length ? !strchr("\t\n\r", url[i]) : (uint8_t)url[i] > ' ')
            text[length++] = url[i];
    text[length] = '\0';
    return text;
}

static bool is_slash(char letter)
{
    return letter == '/' || letter == '\\';
}

static bool is_relative(const char *url)
{
    return !(isalpha((uint8_t)url[0]) && url[strspn(url, SCHEME_LETTERS)] == ':') &&
           !(is_slash(url[0]) && is_slash(url[1]));
}

static void write_escaped(struct buffer *to, const char *text, size_t size, const char *escaped)
{
    for (size_t i = 0; i < size; i++) {
        uint8_t byte = (uint8_t)text[i];

        if (byte <= ' ' || byte > '~' || strchr(escaped, byte))
            buffer_print(to, "%%%02X", byte);
        else
            buffer_append(to, &byte, 1);
    }
}

/* Cuts a path back to its last slash, which stays. */
static void drop_file(struct buffer *path)
{
    while (path->size > 1 && buffer_data(path)[path->size - 1] != '/')
        path->size--;
}

/* Adds the segments to `path`, which ends with a slash. */
static void write_segments(struct buffer *path, const char *text, size_t size)
{
    for (size_t at = 0, length; at <= size; at += length + 1) {
        length = strcspn(text + at, "/\\?");
        if (words_include(".. .%2e %2e. %2e%2e", text + at, length)) {
            path->size -= path->size > 1;
            drop_file(path);
        } else if (!words_include(". %2e", text + at, length)) {
            write_escaped(path, text + at, length, ESCAPED_IN_PATH);
            buffer_append(path, "/", at + length < size);
        }
    }
}

static char *joined(const char *base, const char *url)
{
    size_t path_size = strcspn(url, "?"), is_rooted = is_slash(url[0]);
    struct buffer target = {0};

    buffer_append(&target, base, is_rooted ? 1 : url[0] ? strcspn(base, "?") : strlen(base));
    if (path_size) {
        drop_file(&target);
        write_segments(&target, url + is_rooted, path_size - is_rooted);
    }
    write_escaped(&target, url + path_size, strlen(url + path_size), ESCAPED_IN_QUERY);
    return buffer_text(&target);
}

char *url_resolve(const struct site *site, const char *base, const char *url, size_t size)
{
    char *text = tidied(url, size), *target = NULL;
    struct origin origin;

    if (!is_relative(text)) {
        const char *rest = origin_of_url(&origin, text);

        target = rest && site_owns(site, &origin) ? joined("/", rest) : NULL;
    } else if (base) {
        target = joined(base[0] == '/' ? base : "/", text);
    }
    free(text);
    return target;
}

bool url_names_origin(struct origin *origin, const char *url)
{
    char *text = tidied(url, strlen(url));
    bool names = origin_of_url(origin, text);

    free(text);
    return names;
}

size_t url_own_origin(const struct site *site, const char *url, size_t size,
                      const char **replacement)
{
    char text[ORIGIN_TEXT_MAX] = "";
    struct origin origin;

    memcpy(text, url, MIN(size, sizeof text - 1));
    text[strcspn(text, "\t")] = '\0';
    const char *rest = origin_of_url(&origin, text);

    if (!rest || !site_owns(site, &origin) || (!rest[0] && strlen(text) < size))
        return 0;
    size_t own = (size_t)(rest - text);

    /* A path that may turn out to start with two slashes would name another host, so it gets a dot
     * in front. An "&" may be the start of a slash in HTML. */
    if (!is_slash(rest[0]))
        *replacement = "/";
    else if (rest[0] == '\\' || (own + 1 < size && strchr("/\\&" SPACES, url[own + 1])))
        *replacement = "/.";
    else
        *replacement = "";
    return own;
}

const char *url_in_refresh(const char *value, size_t *size)
{
    const char *url = value + strspn(value, BLANKS "0123456789.");

    url += strspn(url, BLANKS ";,");
    if (starts_with(url, "url"))
        url += strlen("url") + strspn(url + strlen("url"), BLANKS "=");
    const char *quote = *url == '"' ? "\"" : *url == '\'' ? "'" : "";

    url += strlen(quote);
    *size = strcspn(url, quote);
    return url;
}

const char *url_in_srcset(const char **rest, size_t *size)
{
    const char *url = *rest + strspn(*rest, SPACES ",");

    *size = strcspn(url, SPACES);
    if (!*size)
        return NULL;
    *rest = url + *size;
    if (url[*size - 1] != ',')
        *rest += strcspn(*rest, ",");
    while (url[*size - 1] == ',')
        --*size;
    return url;
}
