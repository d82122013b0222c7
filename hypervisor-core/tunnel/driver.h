/* Runs a client on a grid of time, so that the work on a secret never shows on the wire. A batch is
 * sealed one step ahead and leaves at its boundary, and a call is handed over only after its last
 * acknowledgement has left.
 *
 * It does no I/O and reads no clock. Each time that its owner wakes, the owner:
 *   1. sends the batch that driver_due gives, if there is one, and then calls driver_sent
 *   2. offers the datagrams that have arrived to driver_receive, oldest first, until one is refused
 *   3. calls driver_advance, which says when to wake again
 *   4. takes the calls that are done, with driver_take_done
 */
#pragma once

#include "tunnel/client.h"

struct driver {
    struct client client;
    struct batch batch; /* sealed and waiting, while it has trains */
    size_t inputs;      /* datagrams taken since the last batch was sealed */
    nanos held_until;   /* when the datagram that was just refused takes effect, or NEVER */
    struct call_list done;
};

/* The options' `input_delay` is also the step of the grid, and must be above 0. */
void driver_init(struct driver *driver, const struct client_options *options, nanos now);
/* Every call becomes done, and can still be taken afterwards. */
void driver_stop(struct driver *driver);

const struct batch *driver_due(const struct driver *driver, nanos now);
void driver_sent(struct driver *driver);
/* False if it is too early for this datagram. The owner keeps it, and offers it at each waking. */
bool driver_receive(struct driver *driver, const struct datagram *datagram, nanos now);
/* Seals the next batch if its time has come, and returns when to wake again. */
nanos driver_advance(struct driver *driver, nanos now);
struct call *driver_take_done(struct driver *driver);

/* While a batch waits for its boundary, every datagram is refused. */
static inline bool driver_is_sealed(const struct driver *driver)
{
    return driver->batch.train_count;
}
