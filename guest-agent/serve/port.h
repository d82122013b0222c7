/* The guest's end of a ring: whole requests in, records out. */
#pragma once

#include "ring/ring.h"
#include "serve/region.h"
#include "tunnel/buffer.h"

struct port {
    struct region region;
    bool joined;
    struct ring ring;
    LIST_HEAD(, partial) partials; /* requests that have not ended yet */
    struct buffer payload, beginning, recipe;
};

/* RECORD_END stands for a whole request. The data lasts until the next event. */
struct event {
    enum record_kind kind;
    uint64_t id;
    const uint8_t *data;
    size_t size;
    /* Of a request. A host that does not say leaves them 0 and empty. */
    uint64_t client;
    const char *label, *origins;
    uint64_t release;
    const char *recipe; /* NULL if the request has none */
    size_t room;        /* for the response, if it has one */
};

/* With `path` NULL, finds the ring of this virtual machine. */
bool port_open(struct port *port, const char *path, struct error *error);
/* Sets `joined` once a host has formatted the ring. Fails if that host speaks another version. */
bool port_join(struct port *port, struct error *error);
void port_close(struct port *port);

bool port_next(struct port *port, struct event *event);
/* Like ring_room. If that is less than `wanted`, the host rings the bell when it has made more. */
size_t port_room(struct port *port, size_t wanted);
/* Sends as much of a response as fits, and returns how much that was. With `last` set, `*ended`
 * says whether the end has been sent too. */
size_t port_respond(struct port *port, uint64_t id, const uint8_t *data, size_t size, bool last,
                    bool *ended);
/* These return false if the ring is full. */
bool port_name_sid(struct port *port, uint64_t id, uint64_t sid);
bool port_fail(struct port *port, uint64_t id, uint8_t verdict);
