/* Assertions that no build setting turns off, and repeatable random numbers. */
#pragma once

#include "tunnel/base.h"

#include <stdio.h>

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)

static inline void check_that(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, text);
    abort();
}

/* SplitMix64. */
static inline uint64_t draw(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;

    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

static inline uint32_t between(uint64_t *state, uint64_t least, uint64_t most)
{
    return (uint32_t)(least + draw(state) % (most - least + 1));
}

static inline bool one_in(uint64_t *state, uint32_t odds)
{
    return odds && draw(state) % odds == 0;
}
