#include "hypace/settings.h"

#include <ctype.h>
#include <openssl/sha.h>
#include <stdio.h>

#include "tunnel/handshake.h"

struct field {
    const char *key;
    size_t offset;
    uint32_t least, most;
    const char *const *words; /* a choice's, by value. A number has only NULL here */
};

#define ROW(key, least, most, ...)                                                                 \
    {#key, offsetof(struct settings, key), least, most, (const char *const[]){__VA_ARGS__}},

static const struct field fields[] = {EACH_SETTING(ROW)};

static bool parse_choice(const struct field *field, const char *text, uint32_t *value,
                         struct error *error)
{
    char choices[128] = "";

    for (uint32_t i = 0; i <= field->most; i++) {
        size_t used = strlen(choices);

        if (strcmp(text, field->words[i]) == 0) {
            *value = i;
            return true;
        }
        snprintf(choices + used, sizeof choices - used, "%s%s", i ? " or " : "", field->words[i]);
    }
    return failed(error, "%s is %s, not %s", field->key, choices, text);
}

static bool parse_value(const struct field *field, const char *text, uint32_t *value,
                        struct error *error)
{
    uint64_t number;

    if (field->words[0])
        return parse_choice(field, text, value, error);
    if (!parse_number(text, field->least, field->most, &number))
        return failed(error, "%s is a whole number from %u to %u, not %s", field->key, field->least,
                      field->most, text);
    *value = (uint32_t)number;
    return true;
}

/* A name that cannot be a label as it is gets a hash, so that "a.b" and "A_b" stay apart. */
static void make_label(char label[LABEL_MAX + 1], const char *name)
{
    size_t size = strlen(name), kept = MIN(size, LABEL_MAX - strlen("-12345678"));
    uint8_t digest[SHA256_DIGEST_LENGTH];

    memset(label, 0, LABEL_MAX + 1);
    if (!size ||
        (size <= LABEL_MAX && !name[strspn(name, LABEL_LETTERS)] && name[size - 1] != '-')) {
        memcpy(label, name, size + 1);
        return;
    }
    for (size_t i = 0; i < kept; i++)
        label[i] = (char)(isalnum(name[i]) ? tolower(name[i]) : '-');
    snprintf(label + kept, LABEL_MAX + 1 - kept, "-%08x",
             load32(SHA256((const uint8_t *)name, size, digest)));
}

/* The control plane has checked the hosts, and the guest parses them. */
static bool parse_origins(char origins[ORIGINS_SIZE_MAX], const char *text, struct error *error)
{
    bool valid = (size_t)snprintf(origins, ORIGINS_SIZE_MAX, "%s", text) < ORIGINS_SIZE_MAX;

    for (size_t count = 1; valid && *text; count++) {
        int size = 0;

        sscanf(text, strncmp(text, "https", 5) ? "http://%*[^/,]%n" : "https://%*[^/,]%n", &size);
        valid = size && text[size] != '/' && count <= ORIGINS_MAX;
        text += size + (text[size] == ',');
    }
    return valid || failed(error,
                           "origins is up to %d of http://HOST[:PORT] or https://HOST[:PORT], with "
                           "commas between them",
                           ORIGINS_MAX);
}

/* The value in KEY=VALUE, or NULL if the word has another key. */
static const char *value_of(const char *word, const char *key)
{
    size_t size = strlen(key);

    return strncmp(word, key, size) == 0 && word[size] == '=' ? word + size + 1 : NULL;
}

static bool parse_word(struct settings *settings, const char *word, struct error *error)
{
    const char *name = value_of(word, "name"), *origins = value_of(word, "origins");

    if (name) {
        make_label(settings->label, name);
        return true;
    }
    if (origins)
        return parse_origins(settings->origins, origins, error);
    for (const struct field *field = fields; field < fields + COUNT_OF(fields); field++) {
        const char *value = value_of(word, field->key);

        if (value)
            return parse_value(field, value, (void *)((char *)settings + field->offset), error);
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
