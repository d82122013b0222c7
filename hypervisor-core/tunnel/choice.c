#include "tunnel/choice.h"

/* Both names are always looked up, so the work does not show which one was found. */
static struct listing by_names(const struct schedule_db *db, const uint8_t *hashes)
{
    struct listing first = schedule_db_by_name(db, hashes);
    struct listing second = schedule_db_by_name(db, hashes + NAME_HASH_SIZE);

    return first.schedule ? first : second;
}

static struct slice after_prefix(struct slice message)
{
    return (struct slice){message.data + REQUEST_PREFIX_SIZE, message.size - REQUEST_PREFIX_SIZE};
}

/* A cover request has zeros for its first hash, and a sid in place of the second. An ordinary
 * request may follow, which is served only on its name's own schedule, if the name has one. */
static struct choice choose_cover(const struct schedule_db *db, struct slice message)
{
    uint64_t sid = load_le(message.data + NAME_HASH_SIZE, 8);
    struct choice choice = {.schedule = schedule_db_by_sid(db, sid), .named_sid = sid};
    struct slice inner = after_prefix(message);

    if (inner.size < REQUEST_PREFIX_SIZE)
        return choice;
    struct listing own = by_names(db, inner.data);

    choice.for_guest = choice.schedule && (!own.schedule || own.schedule == choice.schedule);
    /* The default recipe is for the default schedule, which a cover does not draw. */
    choice.recipe = own.schedule ? own.recipe : NO_RECIPE;
    choice.request = after_prefix(inner);
    return choice;
}

struct choice choice_make(const struct schedule_db *db, struct slice message)
{
    if (message.size < REQUEST_PREFIX_SIZE)
        return (struct choice){
            .for_guest = true, .recipe = NO_RECIPE, .request.data = message.data};
    if (memcmp(message.data, (uint8_t[NAME_HASH_SIZE]){0}, NAME_HASH_SIZE) == 0)
        return choose_cover(db, message);
    struct listing listing = by_names(db, message.data);
    /* A browser that came by an ordinary URL has shown its length, so no cluster may show too. */
    bool is_entry = memcmp(message.data, db->entry_hash, ENTRY_MARK_SIZE) == 0 &&
                    (!listing.schedule || listing.recipe != NO_RECIPE);
    /* A listed address has a schedule that fits every page whose address has that length. */
    const struct schedule *entry =
        is_entry && schedule_db_by_name(db, message.data).schedule ? listing.schedule : db->entry;

    return (struct choice){
        .schedule = is_entry ? entry : listing.schedule,
        .is_entry = is_entry,
        .for_guest = true,
        .recipe = listing.recipe,
        .request = after_prefix(message),
    };
}
