#include "tunnel/buffer.h"

#include <stdarg.h>
#include <stdio.h>

uint8_t *buffer_reserve(struct buffer *buffer, size_t size)
{
    if (buffer->memory && buffer->start + buffer->size + size <= buffer->allocated)
        return buffer_data(buffer) + buffer->size;
    size_t allocated = 2 * buffer->size + MAX(size, 1);
    uint8_t *memory = must(malloc(allocated));

    if (buffer->memory)
        memcpy(memory, buffer_data(buffer), buffer->size);
    free(buffer->memory);
    *buffer = (struct buffer){memory, 0, buffer->size, allocated};
    return memory + buffer->size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), data, size);
    buffer->size += size;
}

void buffer_print(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments);

    va_end(arguments);
    va_start(arguments, format);
    vsnprintf((char *)buffer_reserve(buffer, size + 1), size + 1, format, arguments);
    va_end(arguments);
    buffer->size += size;
}

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->start = buffer->size ? buffer->start + size : 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
