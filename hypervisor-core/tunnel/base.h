/* Time, little-endian fields and allocation: what every other file needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/queue.h>

/* A time or a duration on the caller's monotonic clock. */
typedef int64_t nanos;

#define MICROSECOND ((nanos)1000)
#define MILLISECOND (1000 * MICROSECOND)
#define SECOND (1000 * MILLISECOND)
#define NEVER INT64_MAX

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline nanos earlier(nanos a, nanos b)
{
    return a < b ? a : b;
}

static inline nanos later(nanos a, nanos b)
{
    return a > b ? a : b;
}

/* The first multiple of `step` that is not before `time`. */
static inline nanos on_grid(nanos time, nanos step)
{
    return time == NEVER ? NEVER : (time + step - 1) / step * step;
}

static inline uint64_t load_le(const uint8_t *from, size_t size)
{
    uint64_t value = 0;

#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++)
        value |= (uint64_t)from[i] << (8 * i);
    return value;
}

static inline uint32_t load32(const uint8_t *from)
{
    return (uint32_t)load_le(from, 4);
}

static inline void store_le(uint8_t *to, size_t size, uint64_t value)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < size; i++)
        to[i] = (uint8_t)(value >> (8 * i));
}

/* Copies to and from a circular buffer, at a position that only ever rises. */
static inline void circular_write(uint8_t *buffer, size_t capacity, uint64_t position,
                                  const void *from, size_t size)
{
    size_t at = position % capacity, before_wrap = MIN(size, capacity - at);

    memcpy(buffer + at, from, before_wrap);
    if (size > before_wrap)
        memcpy(buffer, (const uint8_t *)from + before_wrap, size - before_wrap);
}

static inline void circular_read(const uint8_t *buffer, size_t capacity, uint64_t position,
                                 void *to, size_t size)
{
    size_t at = position % capacity, before_wrap = MIN(size, capacity - at);

    memcpy(to, buffer + at, before_wrap);
    if (size > before_wrap)
        memcpy((uint8_t *)to + before_wrap, buffer, size - before_wrap);
}

/* Starts loading the next cell's part of a buffer, which is cold, while this cell is in the cipher.
 */
static inline void prefetch(const uint8_t *buffer, size_t capacity, uint64_t position, size_t size)
{
    size_t at = position % capacity;

    for (size_t end = MIN(at + size, capacity); at < end; at += 64)
        __builtin_prefetch(buffer + at);
}

/* Every allocation is bounded by a stated limit. If one fails all the same, stopping is the only
 * answer that cannot leak: nothing leaves a stopped process. */
static inline void *must(void *allocation)
{
    if (!allocation)
        abort();
    return allocation;
}

#define NEW(type) ((type *)must(calloc(1, sizeof(type))))

static inline void *duplicate(const void *data, size_t size)
{
    return memcpy(must(malloc(MAX(size, 1))), data, size);
}
