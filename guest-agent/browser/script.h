/* What the worker's script and this module offer each other. worker/module.ts has the same list.
 * Times are milliseconds on the script's monotonic clock. */
#pragma once

#include "tunnel/base.h"

#define IMPORT(name) __attribute__((import_module("script"), import_name(#name))) script_##name
#define EXPORT(name) __attribute__((export_name(#name))) home_##name

struct answer;

void IMPORT(random)(void *to, size_t size);
void IMPORT(send)(const uint8_t *parcel, size_t size);
/* A tunnel has been made. The bytes are for home_recall, in a later run of this same module. */
void IMPORT(welcomed)(const void *terms, size_t size);
/* Knocks have gone unanswered for so long that the socket may be dead. */
void IMPORT(stalled)(void);
/* The client has given up, for the cause that `code` and `text` give. */
void IMPORT(failed)(const char *code, const char *text);
/* The bytes are for home_restore. `answer` is NULL for the shell. */
void IMPORT(bundled)(const struct answer *answer, const uint8_t *bundle, size_t size);

/* home_read has more to give. */
void IMPORT(answered)(const struct answer *answer);
/* During home_read: each field, then the status, and then the body without its framing. */
void IMPORT(field)(const uint8_t *name, size_t name_size, const uint8_t *value, size_t value_size);
void IMPORT(status)(unsigned status);
void IMPORT(body)(const uint8_t *data, size_t size);

static inline nanos from_ms(double time)
{
    return (nanos)(time * MILLISECOND);
}
