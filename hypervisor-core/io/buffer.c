#include "io/buffer.h"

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

void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    buffer->start = buffer->size ? buffer->start + size : 0;
}

void buffer_cut(struct buffer *buffer, size_t at, size_t size)
{
    buffer->size -= size;
    memmove(buffer_data(buffer) + at, buffer_data(buffer) + at + size, buffer->size - at);
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
