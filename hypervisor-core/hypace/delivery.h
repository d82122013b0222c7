/* Writes one request to a guest's ring, in as many goes as it takes: its beginning, its recipe if
 * it has one, and its data. */
#pragma once

#include "ring/ring.h"
#include "tunnel/exchange.h"
#include "tunnel/settings.h"

struct delivery {
    uint64_t id, client, release;
    const struct settings *settings;
    const struct recipe_parts *recipe; /* NULL to have the request relayed plainly */
    struct slice request;
    uint64_t *handed; /* counts the beginning as 1, and then the bytes */
};

/* Stops when the ring is full, or its head has reached `stop`. True once all is written. */
bool delivery_continue(const struct delivery *delivery, struct ring *ring, uint64_t stop);
