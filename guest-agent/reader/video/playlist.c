#include "reader/video/playlist.h"

#include "reader/video/ladder.h"

#include <ctype.h>
#include <strings.h>

#define VARIANT_TAG "#EXT-X-STREAM-INF:"

struct text {
    const char *at;
    size_t size;
};

struct variants {
    struct offer offers[LADDER_OFFERS_MAX];
    struct text tags[LADDER_OFFERS_MAX];
    size_t count;
};

static bool starts_with(struct text text, const char *start)
{
    return text.size >= strlen(start) && strncasecmp(text.at, start, strlen(start)) == 0;
}

static bool equal(struct text a, struct text b)
{
    return a.size == b.size && memcmp(a.at, b.at, a.size) == 0;
}

static struct text trimmed(struct text text, const char *ends)
{
    while (text.size && strchr(ends, text.at[text.size - 1]))
        text.size--;
    while (text.size && strchr(ends, *text.at))
        text.at++, text.size--;
    return text;
}

/* Takes all up to the first of `stops`, and that too. With `quotes`, none counts inside quotes. */
static struct text take(struct text *rest, const char *stops, bool quotes)
{
    struct text taken = {rest->at, 0};

    for (bool quoted = false; taken.size < rest->size;) {
        char next = taken.at[taken.size++];

        quoted ^= quotes && next == '"';
        if (!quoted && strchr(stops, next))
            break;
    }
    *rest = (struct text){rest->at + taken.size, rest->size - taken.size};
    return taken;
}

static struct text take_line(struct text *rest)
{
    return trimmed(take(rest, "\r\n", false), " \t\r\n");
}

/* Empty if the tag has no such attribute. */
static struct text attribute(struct text tag, struct text name)
{
    take(&tag, ":", false);
    while (tag.size) {
        struct text pair = take(&tag, ",", true);

        if (equal(trimmed(take(&pair, "=", false), " ="), name))
            return trimmed(pair, " \",");
    }
    return tag;
}

static struct text named(struct text tag, const char *name)
{
    return attribute(tag, (struct text){name, strlen(name)});
}

static bool has_picture(struct text codecs)
{
    static const char *const sounds[] = {"mp4a", "ac-3", "ec-3", "ac-4", "opus", "flac", "alac"};
    bool is_sound;

    do {
        struct text codec = trimmed(take(&codecs, ",", false), " ");

        is_sound = false;
        for (size_t i = 0; i < COUNT_OF(sounds); i++)
            is_sound |= starts_with(codec, sounds[i]);
    } while (is_sound && codecs.size);
    return !is_sound;
}

static bool add_variant(struct variants *variants, struct text tag, struct text address)
{
    struct text digits = named(tag, "BANDWIDTH"), codecs = named(tag, "CODECS");
    struct offer offer = {
        .preference = ladder_preference(has_picture(codecs), codecs.at, codecs.size),
        .name = address.at,
        .name_size = address.size,
    };
    size_t read = 0;

    for (; read < digits.size && isdigit((unsigned char)digits.at[read]); read++)
        offer.bandwidth = 10 * offer.bandwidth + (uint64_t)(digits.at[read] - '0');
    if (!read || variants->count == LADDER_OFFERS_MAX)
        return false;
    variants->tags[variants->count] = tag;
    variants->offers[variants->count++] = offer;
    return true;
}

static bool is_address(struct text line)
{
    return line.size && *line.at != '#';
}

static bool is_comment(struct text line)
{
    return starts_with(line, "#") && !starts_with(line, "#EXT");
}

/* Some players find a tag anywhere in a line, and would see a variant that was left. */
static bool hides_variant(struct text line)
{
    return line.size && memmem(line.at + 1, line.size - 1, VARIANT_TAG, strlen(VARIANT_TAG));
}

static bool read_variants(struct variants *variants, struct text rest)
{
    struct text tag = {0};

    while (rest.size) {
        struct text line = take_line(&rest);

        if (hides_variant(line) && !is_comment(line))
            return false;
        if (starts_with(line, VARIANT_TAG)) {
            if (tag.size)
                return false;
            tag = line;
        } else if (tag.size && is_address(line)) {
            if (!add_variant(variants, tag, line))
                return false;
            tag.size = 0;
        }
    }
    return !tag.size;
}

static bool is_wanted(struct text line, struct text tag, const char *address)
{
    if (starts_with(line, VARIANT_TAG))
        return line.at == tag.at;
    /* A variant names its groups in attributes that are called after their types. */
    if (starts_with(line, "#EXT-X-MEDIA:"))
        return equal(attribute(tag, named(line, "TYPE")), named(line, "GROUP-ID")) ||
               starts_with(named(line, "TYPE"), "SUBTITLES");
    if (is_address(line))
        return line.at == address;
    return !starts_with(line, "#EXT-X-I-FRAME-STREAM-INF:") &&
           !starts_with(line, "#EXT-X-IMAGE-STREAM-INF:");
}

bool playlist_cut(struct buffer *cut, const char *text, size_t size, unsigned step)
{
    struct variants *variants = NEW(struct variants);
    struct text rest = {text, size};
    bool understood = read_variants(variants, rest);
    size_t chosen = ladder_choose(variants->offers, variants->count, step);

    while (rest.size) {
        const char *from = rest.at;
        struct text line = take_line(&rest);

        if (is_comment(line) && (variants->count || hides_variant(line)))
            continue;
        /* The first line may start with a byte order mark, and is then no address. */
        if (!variants->count || (from == text && !starts_with(line, "#")) ||
            is_wanted(line, variants->tags[chosen], variants->offers[chosen].name))
            buffer_append(cut, from, (size_t)(rest.at - from));
    }
    free(variants);
    return understood;
}
