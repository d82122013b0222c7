/* A synthetic request, and a trace of when its response became ready. ProfPace learns from these,
 * never from users' traffic. */
#pragma once

#include "tunnel/exchange.h"

#include <semaphore.h>
#include <stdio.h>

enum {
    CRAWL_POINTS_MAX = 1024,
    CRAWL_HEAD_SIZE = 256,
    CRAWL_SAMPLE_SIZE = 65536, /* in hex, it still fits one packet of the control socket */
};

#define CRAWL_TIMEOUT (30 * SECOND)

struct crawl {
    TAILQ_ENTRY(crawl) link;
    uint64_t id;
    uint8_t *file; /* holds the recipe and the request */
    bool has_recipe;
    struct recipe_parts recipe;
    struct slice request;
    uint64_t handed;
    bool is_handed;
    nanos began;

    uint64_t bytes;
    uint8_t *head;
    size_t head_size; /* how much of the response is kept */
    struct {
        nanos after;
        uint64_t bytes;
    } points[CRAWL_POINTS_MAX];
    size_t point_count;
    nanos resolution; /* points closer than this merge; it doubles whenever they fill up */
    enum verdict verdict;
    sem_t done;
};

void crawl_record(struct crawl *crawl, const uint8_t *data, size_t size, nanos now);
void crawl_print(const struct crawl *crawl, FILE *json);
