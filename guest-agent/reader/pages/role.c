#include "reader/pages/role.h"

#include "http/origin.h"

static bool has(const struct http *parsed, const uint8_t *message, const char *name)
{
    return http_field(parsed, message, name);
}

static bool starts(const struct http *parsed, const uint8_t *message, const char *name,
                   const char *start)
{
    const struct field *field = http_field(parsed, message, name);
    uint32_t size = (uint32_t)strlen(start);

    return field && field->value.size >= size &&
           http_span_is((struct span){field->value.at, size}, message, start);
}

static bool is_unasked(const struct http *parsed, const uint8_t *message)
{
    static const char *const signs[][2] = {
        {"sec-purpose", "prefetch"},
        {"purpose", "prefetch"},
        {"x-moz", "prefetch"},
        {"x-purpose", "preview"},
        {"service-worker", "script"},
        {"sec-fetch-dest", "report"},
        {"content-type", "application/csp-report"},
        {"content-type", "application/reports+json"},
    };

    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (starts(parsed, message, signs[i][0], signs[i][1]))
            return true;
    return false;
}

static enum role role_stated(const struct http *parsed, const uint8_t *message)
{
    static const struct {
        const char *destination;
        enum role role;
    } roles[] = {
        {"document", ROLE_NAVIGATION}, {"iframe", ROLE_FRAME}, {"frame", ROLE_FRAME},
        {"object", ROLE_FRAME},        {"embed", ROLE_FRAME},  {"video", ROLE_PLAYER},
        {"audio", ROLE_PLAYER},
    };

    for (size_t i = 0; i < COUNT_OF(roles); i++)
        if (http_field_is(parsed, message, "sec-fetch-dest", roles[i].destination))
            return roles[i].role;
    if (!http_field_is(parsed, message, "sec-fetch-dest", "empty"))
        return ROLE_RESOURCE;
    return http_field_is(parsed, message, "sec-fetch-mode", "navigate") ? ROLE_DOWNLOAD
                                                                        : ROLE_SCRIPT;
}

/* A browser sends no Sec-Fetch fields to an http address that is not its own machine's. */
static enum role role_guessed(const struct http *parsed, const uint8_t *message)
{
    if (has(parsed, message, "upgrade-insecure-requests") ||
        starts(parsed, message, "accept", "text/html,application/xhtml+xml"))
        return ROLE_NAVIGATION;
    if (starts(parsed, message, "accept", "image/") ||
        starts(parsed, message, "accept", "text/css"))
        return ROLE_RESOURCE;
    return has(parsed, message, "range") ? ROLE_PLAYER : ROLE_SCRIPT;
}

/* Tools often borrow a browser's User-Agent, but seldom its list of languages too. */
static bool seems_browser(const struct http *parsed, const uint8_t *message)
{
    return starts(parsed, message, "user-agent", "Mozilla/") &&
           (has(parsed, message, "accept-language") ||
            has(parsed, message, "upgrade-insecure-requests"));
}

static bool is_own_url(struct span span, const struct http *parsed, const uint8_t *message)
{
    char *url = http_span_text(span, message);
    struct origin named, asked;
    bool is_own = origin_of_url(&named, url) && origin_of_request(&asked, parsed, message) &&
                  origin_equal(&named, &asked);

    free(url);
    return is_own;
}

/* A page's sandboxed frame counts as another site, but its Referer may show that it is none. */
static bool is_foreign(const struct http *parsed, const uint8_t *message, bool is_stated)
{
    const struct field *referer = http_field(parsed, message, "referer");

    if (is_stated && !http_field_is(parsed, message, "sec-fetch-site", "cross-site") &&
        !http_field_is(parsed, message, "sec-fetch-site", "same-site"))
        return false;
    return referer ? !is_own_url(referer->value, parsed, message) : is_stated;
}

struct purpose purpose_of(const struct http *parsed, const uint8_t *message)
{
    bool is_stated = has(parsed, message, "sec-fetch-dest");

    if (!is_stated && !seems_browser(parsed, message))
        return (struct purpose){.role = ROLE_TOOL};
    if (is_unasked(parsed, message))
        return (struct purpose){.role = ROLE_UNASKED};
    enum role role = is_stated ? role_stated(parsed, message) : role_guessed(parsed, message);

    return (struct purpose){
        .role = role,
        .may_be_frame = !is_stated && role == ROLE_NAVIGATION && has(parsed, message, "referer"),
        .is_foreign = is_foreign(parsed, message, is_stated),
    };
}
