#include "hypace/crawl.h"

#include <inttypes.h>

/* Halves the points. It keeps the later of each pair, so the guest never looks faster than it was.
 */
static void thin_out(struct crawl *crawl)
{
    crawl->point_count /= 2;
    for (size_t i = 0; i < crawl->point_count; i++)
        crawl->points[i] = crawl->points[2 * i + 1];
    crawl->resolution = later(2 * crawl->resolution, 100 * MICROSECOND);
}

void crawl_record(struct crawl *crawl, const uint8_t *data, size_t size, nanos now)
{
    nanos after = on_grid(now - crawl->began, later(crawl->resolution, MICROSECOND));

    if (crawl->bytes < crawl->head_size)
        memcpy(crawl->head + crawl->bytes, data, MIN(size, crawl->head_size - crawl->bytes));
    crawl->bytes += size;
    if (crawl->point_count == CRAWL_POINTS_MAX)
        thin_out(crawl);
    if (!crawl->point_count || crawl->points[crawl->point_count - 1].after < after)
        crawl->points[crawl->point_count++].after = after;
    crawl->points[crawl->point_count - 1].bytes = crawl->bytes;
}

void crawl_print(const struct crawl *crawl, FILE *json)
{
    fprintf(json, ",\"outcome\":\"%s\",\"bytes\":%" PRIu64 ",\"head\":\"",
            verdict_code(crawl->verdict), crawl->bytes);
    for (size_t i = 0; i < MIN(crawl->bytes, crawl->head_size); i++)
        fprintf(json, "%02x", crawl->head[i]);
    fputs("\",\"ready\":[", json);
    for (size_t i = 0; i < crawl->point_count; i++)
        fprintf(json, "%s[%" PRId64 ",%" PRIu64 "]", i ? "," : "",
                crawl->points[i].after / MICROSECOND, crawl->points[i].bytes);
    fputs("]", json);
}
