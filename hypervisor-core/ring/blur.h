/* The two words of a slot for time blurring. Each is written by one side, whole. */
#pragma once

#include "ring/ring.h"

enum {
    BLUR_BITS_MAX = 32,
};

enum blur_outcome {
    BLUR_UNANSWERED,
    BLUR_IN_FORCE,
    BLUR_RETRACTED,
    BLUR_EXPIRED,   /* its own limit has passed */
    BLUR_SPENT,     /* the guest's budget has run out */
    BLUR_WITHDRAWN, /* the host has stopped blurring for this guest */
};

/* A request and its answer have the same serial. To ask for no bits is to retract. */
struct blur_word {
    uint32_t serial; /* 24 bits */
    uint8_t bits;
    uint32_t value; /* a request's limit in milliseconds, or an answer's outcome */
};

static inline uint64_t blur_pack(struct blur_word word)
{
    return (uint64_t)word.serial << 40 | (uint64_t)word.bits << 32 | word.value;
}

static inline struct blur_word blur_unpack(uint64_t packed)
{
    return (struct blur_word){(uint32_t)(packed >> 40), (uint8_t)(packed >> 32), (uint32_t)packed};
}
