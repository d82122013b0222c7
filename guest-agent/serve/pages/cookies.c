#include "serve/pages/cookies.h"

#include "serve/bytes.h"
#include "serve/pages/texts.h"

#include <time.h>

enum {
    /* A browser keeps no more for one site. */
    COOKIES_MAX = 180,
};

/* Cuts the next part off a list with semicolons, and trims it. */
static char *next_part(char **rest)
{
    char *part = strsep(rest, ";");

    part += strspn(part, BLANKS);
    for (size_t size = strlen(part); size && strchr(BLANKS, part[size - 1]);)
        part[--size] = '\0';
    return part;
}

static bool has_passed(const char *date)
{
    static const char *const formats[] = {"%a, %d %b %Y %T", "%a, %d-%b-%y %T", "%a, %d-%b-%Y %T"};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        struct tm fields = {0};

        if (strptime(date, formats[i], &fields))
            return timegm(&fields) <= MAX(time(NULL), 1);
    }
    return false;
}

static char *folder_of(const char *target)
{
    const char *slash = memrchr(target, '/', strcspn(target, "?"));

    return must(slash && slash > target ? strndup(target, (size_t)(slash - target)) : strdup("/"));
}

static struct cookie read_cookie(const char *field, const char *target)
{
    char *rest = must(strdup(field)), *text = rest, *pair = next_part(&rest);
    const char *path = "", *age = NULL, *date = "";

    while (rest) {
        const char *part = next_part(&rest);

        if (starts_with(part, "path="))
            path = part + strlen("path=");
        else if (starts_with(part, "max-age="))
            age = part + strlen("max-age=");
        else if (starts_with(part, "expires="))
            date = part + strlen("expires=");
    }
    struct cookie cookie = {must(strdup(pair)),
                            path[0] == '/' ? must(strdup(path)) : folder_of(target),
                            age ? strtoll(age, NULL, 10) <= 0 : has_passed(date)};

    free(text);
    return cookie;
}

static bool have_one_name(const char *pair, const char *other)
{
    return strncmp(pair, other, strcspn(pair, "=") + 1) == 0;
}

static void cookie_free(struct cookie *cookie)
{
    free(cookie->pair);
    free(cookie->path);
}

void jar_set(struct jar *jar, const char *field, const char *target)
{
    struct cookie cookie = read_cookie(field, target);
    size_t at = 0;

    while (at < jar->count && !(have_one_name(cookie.pair, jar->cookies[at].pair) &&
                                strcmp(cookie.path, jar->cookies[at].path) == 0))
        at++;
    if (at == COOKIES_MAX || !strchr(cookie.pair, '=')) {
        cookie_free(&cookie);
        return;
    }
    if (at < jar->count)
        cookie_free(&jar->cookies[at]);
    else
        jar->cookies = with_room(jar->cookies, jar->count++, sizeof cookie);
    jar->cookies[at] = cookie;
}

static bool applies(const struct cookie *cookie, const char *target)
{
    size_t size = strlen(cookie->path);

    return strncmp(target, cookie->path, size) == 0 &&
           (cookie->path[size - 1] == '/' || strchr("/?", target[size]));
}

static bool replaces(const struct jar *jar, const char *pair, const char *target)
{
    for (size_t i = 0; i < jar->count; i++)
        if (have_one_name(jar->cookies[i].pair, pair) && applies(&jar->cookies[i], target))
            return true;
    return false;
}

static void write_pair(struct buffer *pairs, const char *pair)
{
    buffer_print(pairs, "%s%s", pairs->size ? "; " : "", pair);
}

static void write_sent(struct buffer *pairs, const struct jar *jar, char *sent, const char *target)
{
    while (sent) {
        const char *pair = next_part(&sent);

        if (pair[0] && !replaces(jar, pair, target))
            write_pair(pairs, pair);
    }
}

void jar_write(struct buffer *to, const struct jar *jar, const struct http *request,
               const uint8_t *message, const char *target)
{
    struct buffer pairs = {0};

    for (size_t i = 0; i < request->field_count; i++) {
        if (!http_span_is(request->fields[i].name, message, "cookie"))
            continue;
        char *sent = http_span_text(request->fields[i].value, message);

        write_sent(&pairs, jar, sent, target);
        free(sent);
    }
    for (size_t i = 0; i < jar->count; i++)
        if (!jar->cookies[i].expired && applies(&jar->cookies[i], target))
            write_pair(&pairs, jar->cookies[i].pair);
    if (pairs.size)
        buffer_print(to, "Cookie: %s\r\n", buffer_text(&pairs));
    buffer_free(&pairs);
}

void jar_free(struct jar *jar)
{
    for (size_t i = 0; i < jar->count; i++)
        cookie_free(&jar->cookies[i]);
    free(jar->cookies);
}
