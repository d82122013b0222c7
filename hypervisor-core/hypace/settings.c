#include "hypace/settings.h"

struct field {
    const char *key;
    size_t offset;
    uint32_t least, most;
    const char *names[2]; /* for a choice: the words for 0 and 1 */
};

#define AT(member) offsetof(struct settings, member)

static const struct field fields[] = {
    {"mode", AT(mode), 0, 1, {"exchange", "constant"}},
    {"overrun", AT(extend), 0, 1, {"fail", "extend"}},
    {"cell_size", AT(cell_size), CELL_SIZE_MIN, CELL_SIZE_MAX, {0}},
    {"request_bytes", AT(request_bytes), 256, REQUEST_BYTES_MAX, {0}},
    {"share", AT(share), 1, 100000000, {0}},
    {"memory_mb", AT(memory_mb), 1, 1 << 20, {0}},
    {"sid_deadline_us", AT(sid_deadline_us), 0, 60000000, {0}},
    {"delay_us", AT(delay_us), 0, 10000000, {0}},
    {"rate", AT(rate), 1, 10000000, {0}},
    {"duration_s", AT(duration_s), 1, 31 * 24 * 3600, {0}},
};

static bool parse_value(const struct field *field, const char *text, uint32_t *value,
                        struct error *error)
{
    uint64_t number;

    if (field->names[0]) {
        *value = strcmp(text, field->names[1]) == 0;
        return strcmp(text, field->names[*value]) == 0 ||
               failed(error, "%s is %s or %s, not %s", field->key, field->names[0], field->names[1],
                      text);
    }
    if (!parse_number(text, field->least, field->most, &number))
        return failed(error, "%s is a whole number from %u to %u, not %s", field->key, field->least,
                      field->most, text);
    *value = (uint32_t)number;
    return true;
}

static bool parse_word(struct settings *settings, const char *word, struct error *error)
{
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        size_t size = strlen(field->key);

        if (strncmp(word, field->key, size) == 0 && word[size] == '=')
            return parse_value(field, word + size + 1, (void *)((char *)settings + field->offset),
                               error);
    }
    return failed(error, "%s is not KEY=VALUE with a key that HyPace knows", word);
}

bool settings_parse(struct settings *settings, char *const *words, size_t count,
                    struct error *error)
{
    *settings = default_settings;
    for (size_t i = 0; i < count; i++)
        if (!parse_word(settings, words[i], error))
            return false;
    return true;
}
