#include "hypace/histogram.h"

#include <inttypes.h>

void histogram_add(struct histogram *histogram, nanos value)
{
    uint64_t scaled = (uint64_t)value + 4;
    int power = 63 - __builtin_clzll(scaled);

    histogram->buckets[4 * (uint64_t)(power - 2) + (scaled >> (power - 2) & 3)]++;
    histogram->count++;
    histogram->most = later(histogram->most, value);
}

void histogram_merge(struct histogram *into, const struct histogram *other)
{
    for (size_t i = 0; i < COUNT_OF(into->buckets); i++)
        into->buckets[i] += other->buckets[i];
    into->count += other->count;
    into->most = later(into->most, other->most);
}

/* The top of the bucket that holds the quantile. */
nanos histogram_quantile(const struct histogram *histogram, double quantile)
{
    uint64_t seen = histogram->buckets[0];
    size_t i = 0;

    while ((double)seen < quantile * (double)histogram->count)
        seen += histogram->buckets[++i];
    return earlier(((nanos)(i % 4 + 5) << i / 4) - 5, histogram->most);
}

void histogram_print(const struct histogram *histogram, FILE *json)
{
    fprintf(json,
            "{\"p50\":%" PRId64 ",\"p90\":%" PRId64 ",\"p99\":%" PRId64 ",\"max\":%" PRId64 "}",
            histogram_quantile(histogram, 0.5), histogram_quantile(histogram, 0.9),
            histogram_quantile(histogram, 0.99), histogram->most);
}
