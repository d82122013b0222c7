#include "tunnel/driver.h"

enum {
    BATCH_CELLS = 256,
    /* The most datagrams in one step, so that a flood cannot starve the owner's other work. */
    INPUTS_MAX = 1024,
};

static nanos step(const struct driver *driver)
{
    return driver->client.options.input_delay;
}

static void publish(struct driver *driver)
{
    TAILQ_CONCAT(&driver->done, &driver->client.done, link);
}

void driver_init(struct driver *driver, const struct client_options *options, nanos now)
{
    *driver = (struct driver){.held_until = NEVER};
    client_init(&driver->client, options, now);
    batch_init(&driver->batch, BATCH_CELLS);
    TAILQ_INIT(&driver->done);
}

void driver_stop(struct driver *driver)
{
    client_stop(&driver->client);
    publish(driver);
    batch_free(&driver->batch);
}

const struct batch *driver_due(const struct driver *driver, nanos now)
{
    return driver_is_sealed(driver) && now >= driver->batch.release ? &driver->batch : NULL;
}

void driver_sent(struct driver *driver)
{
    batch_reset(&driver->batch, driver->batch.release);
    publish(driver);
}

bool driver_receive(struct driver *driver, const struct datagram *datagram, nanos now)
{
    nanos boundary = on_grid(now + 1, step(driver)), effect = datagram->stamp + step(driver);

    if (driver_is_sealed(driver) || boundary <= driver->batch.release || effect > boundary ||
        driver->inputs == INPUTS_MAX) {
        driver->held_until = effect;
        return false;
    }
    client_receive(&driver->client, datagram);
    driver->inputs++;
    return true;
}

/* One step before the next boundary at which something is due. */
static nanos sealing_time(const struct driver *driver)
{
    nanos due = earlier(client_deadline(&driver->client), driver->held_until);

    if (due == NEVER)
        return NEVER;
    return on_grid(later(due, driver->batch.release + 1), step(driver)) - step(driver);
}

nanos driver_advance(struct driver *driver, nanos now)
{
    if (!driver_is_sealed(driver) && (driver->inputs || sealing_time(driver) <= now)) {
        batch_reset(&driver->batch, on_grid(now + 1, step(driver)));
        client_fill(&driver->client, &driver->batch);
        driver->inputs = 0;
    }
    nanos wake = driver_is_sealed(driver) ? driver->batch.release : sealing_time(driver);

    if (!driver_is_sealed(driver))
        publish(driver);
    driver->held_until = NEVER;
    return wake;
}

struct call *driver_take_done(struct driver *driver)
{
    struct call *call = TAILQ_FIRST(&driver->done);

    if (call)
        TAILQ_REMOVE(&driver->done, call, link);
    return call;
}
