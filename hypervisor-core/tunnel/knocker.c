#include "tunnel/knocker.h"

#define KNOCK_INTERVAL (250 * MILLISECOND)
#define SHORT_KNOCK_DELAY (2 * SECOND)

static void write_knock(struct noise *noise, const struct credentials *credentials,
                        enum suite suite, struct knock knock, uint8_t *datagram, size_t size)
{
    knock.hint = credentials->is_pinned ? load_le(credentials->service_key, HINT_SIZE) : 0;
    knock_write(noise, suite, &credentials->key, &knock, datagram, size);
}

void knocker_start(struct knocker *knocker, const struct credentials *credentials, enum suite suite,
                   const struct knock *knock, nanos now)
{
    *knocker = (struct knocker){
        .datagrams = must(calloc(1, credentials->cell_size + CELL_SIZE_MIN)),
        .began = now,
        .due = now,
        .obstacle = VERDICT_UNREACHABLE,
    };
    write_knock(&knocker->noise, credentials, suite, *knock, knocker->datagrams,
                credentials->cell_size);
}

void knocker_stop(struct knocker *knocker)
{
    free(knocker->datagrams);
    knocker->datagrams = NULL;
    noise_wipe(&knocker->noise);
    noise_wipe(&knocker->short_noise);
}

static bool has_short_knock(const struct knocker *knocker, const struct credentials *credentials)
{
    return knocker->datagrams[credentials->cell_size] == TYPE_KNOCK;
}

static void send_short_knock(struct knocker *knocker, const struct credentials *credentials,
                             struct batch *batch)
{
    uint8_t *datagram = knocker->datagrams + credentials->cell_size;

    if (!has_short_knock(knocker, credentials))
        write_knock(&knocker->short_noise, credentials, knocker->noise.suite,
                    (struct knock){.lot = knocker->datagrams[credentials->cell_size - STAMP_SIZE]},
                    datagram, CELL_SIZE_MIN);
    memcpy(batch_add(batch, &(struct peer){0}, CELL_SIZE_MIN), datagram, CELL_SIZE_MIN);
}

void knocker_send(struct knocker *knocker, const struct credentials *credentials,
                  struct batch *batch)
{
    size_t size = credentials->cell_size;
    nanos waited = batch->release - knocker->began;

    memcpy(batch_add(batch, &(struct peer){0}, size), knocker->datagrams, size);
    if (waited >= SHORT_KNOCK_DELAY && size > CELL_SIZE_MIN &&
        knocker->obstacle == VERDICT_UNREACHABLE && !batch_full(batch))
        send_short_knock(knocker, credentials, batch);
    knocker->sent++;
    knocker->due = batch->release + earlier(later(waited / 2, KNOCK_INTERVAL), SECOND);
}

static enum verdict judge(const struct credentials *credentials, const struct noise *noise,
                          const struct welcome *terms, bool is_short)
{
    if (credentials->is_pinned && memcmp(noise->service, credentials->service_key, KEY_SIZE) != 0)
        return VERDICT_WRONG_SERVICE;
    if (terms->mode == MODE_OTHER_SIZE && terms->cell_size == credentials->cell_size)
        return VERDICT_PATH_MTU;
    if (terms->mode == MODE_OTHER_SIZE || is_short)
        return VERDICT_WRONG_CELL_SIZE;
    return terms->mode == MODE_NO_SCHEDULES ? VERDICT_NO_SCHEDULES : VERDICT_OK;
}

bool knocker_hear(struct knocker *knocker, const struct credentials *credentials,
                  const struct datagram *datagram, struct noise *noise, struct welcome *terms)
{
    bool is_short = datagram->size != credentials->cell_size;

    if (!is_knocking(knocker) ||
        (is_short && (datagram->size != CELL_SIZE_MIN || !has_short_knock(knocker, credentials))))
        return false;
    *noise = is_short ? knocker->short_noise : knocker->noise;
    if (!welcome_read(noise, terms, datagram->data, datagram->size))
        return false;
    enum verdict verdict = judge(credentials, noise, terms, is_short);

    /* Knocks go on after a refusal: the schedules or the true service may be on their way. */
    if (verdict != VERDICT_OK && (!is_short || knocker->obstacle == VERDICT_UNREACHABLE))
        knocker->obstacle = verdict;
    return verdict == VERDICT_OK;
}
