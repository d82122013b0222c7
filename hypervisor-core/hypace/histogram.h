/* The spread of some durations, in constant memory. */
#pragma once

#include "tunnel/base.h"

#include <stdio.h>

/* Four buckets for each power of two. */
struct histogram {
    uint64_t buckets[256];
    uint64_t count;
    nanos most;
};

void histogram_add(struct histogram *histogram, nanos value);
void histogram_merge(struct histogram *into, const struct histogram *other);
nanos histogram_quantile(const struct histogram *histogram, double quantile);
void histogram_print(const struct histogram *histogram, FILE *json);
