#include "reader/pages/policy.h"

#define ORIGIN_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-._:/[]*"

/* Any other letter could end the directive or the field. */
static bool is_origin(const char *text)
{
    return strstr(text, "://") && !text[strspn(text, ORIGIN_LETTERS)];
}

/* A browser enforces each policy by itself, so this one forbids only other hosts, and leaves all
 * else to the server's own. */
void policy_write(struct buffer *policy, const struct bundle *bundle)
{
    buffer_consume(policy, policy->size);
    buffer_print(policy, "X-DNS-Prefetch-Control: off\r\n"
                         "Content-Security-Policy: default-src 'self' 'unsafe-inline' "
                         "'unsafe-eval' data: blob: mediastream:");
    for (size_t i = 0; i < bundle->origin_count; i++)
        if (is_origin(bundle->origins[i]) &&
            policy->size + strlen(bundle->origins[i]) < HTTP_HEAD_MAX / 2)
            buffer_print(policy, " %s", bundle->origins[i]);
    buffer_print(policy, "\r\n");
}

bool policy_forbids(const struct field *field, const uint8_t *message)
{
    static const char *const names[] = {
        "alt-svc",           "nel",
        "report-to",         "reporting-endpoints",
        "speculation-rules", "x-dns-prefetch-control",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (http_span_is(field->name, message, names[i]))
            return true;
    return http_span_is(field->name, message, "link") &&
           (http_span_holds(field->value, message, "preconnect") ||
            http_span_holds(field->value, message, "dns-prefetch"));
}
