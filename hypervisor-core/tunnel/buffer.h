/* Bytes that are added at one end and used up from the other. */
#pragma once

#include "tunnel/base.h"

struct buffer {
    uint8_t *memory;
    size_t start, size, allocated;
};

static inline uint8_t *buffer_data(const struct buffer *buffer)
{
    return buffer->memory ? buffer->memory + buffer->start : NULL;
}

/* Room for `size` more bytes. Add to `buffer->size` what is written there. */
uint8_t *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_print(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_consume(struct buffer *buffer, size_t size);
void buffer_free(struct buffer *buffer);
