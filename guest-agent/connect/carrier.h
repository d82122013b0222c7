/* One connection to a gateway, which carries datagrams over TCP.
 *
 * A thread opens it, because each step of that can be slow. From then on the thread only moves
 * bytes from the socket to a backlog and stamps them, so work on a response can neither close TCP's
 * window nor delay its acknowledgements. The owner decodes those bytes. It also writes by itself,
 * so that a batch has left before any response is handed over. */
#pragma once

#include "connect/backlog.h"
#include "http/origin.h"
#include "io/address.h"

enum carrier_state {
    CARRIER_OPENING,
    CARRIER_OPEN,
    CARRIER_ENDED,
};

struct carrier;

/* The backlog's bell also rings when the state changes. NULL if there is no descriptor to be had.
 */
struct carrier *carrier_start(const struct origin *gateway, const struct address *address,
                              struct backlog *backlog, struct error *error);
/* It accepts NULL, and empties the backlog. Only one that is still opening can make it wait. */
void carrier_stop(struct carrier *carrier);

enum carrier_state carrier_state(const struct carrier *carrier);
/* For one that has ended: why, and whether anything had come from the other end. */
const struct error *carrier_error(const struct carrier *carrier);
bool carrier_was_heard(const struct carrier *carrier);

/* These do nothing unless it is open. */
void carrier_send(struct carrier *carrier, const struct batch *batch, nanos now);
/* Writes what the socket had no room for, if that is due. Returns when to call it again. */
nanos carrier_flush(struct carrier *carrier, nanos now);

/* As udp_peek and udp_drop. */
const struct datagram *carrier_peek(struct carrier *carrier);
void carrier_drop(struct carrier *carrier);
