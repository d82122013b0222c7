/* libgpace: framed messages through a shaped tunnel, for programs that do not speak HTTP.
 *
 * A function that fails returns NULL or -1, and gpace_error says why. One thread at a time may use
 * a handle. */
#ifndef GPACE_H
#define GPACE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Why this thread's last call failed. */
const char *gpace_error(void);

/* Its data lasts until the next gpace_guest_receive or gpace_client_call on the same handle. */
struct gpace_message {
    uint64_t id; /* of a request, to answer it by */
    const void *data;
    size_t size;
};

/* The guest's side, in place of `gpace serve`. */
struct gpace_guest;

/* `ring` is a file to map, or NULL for this virtual machine's ivshmem device or grant pages. */
struct gpace_guest *gpace_guest_open(const char *ring);
void gpace_guest_close(struct gpace_guest *guest);
/* Returns 1 with a request, or 0 after `timeout_ms`. A negative timeout waits for ever. */
int gpace_guest_receive(struct gpace_guest *guest, struct gpace_message *request, int timeout_ms);
/* For a service with a sid deadline. The sid is public, so it must not depend on a secret. */
int gpace_guest_name_sid(struct gpace_guest *guest, uint64_t id, uint64_t sid);
/* Each waits for room in the ring, until the exchange's schedule has ended. */
int gpace_guest_reply(struct gpace_guest *guest, uint64_t id, const void *data, size_t size);
int gpace_guest_fail(struct gpace_guest *guest, uint64_t id);

/* The client's side, in place of `gpace connect`. */
struct gpace_client;

/* Makes the tunnel. `endpoint` may be NULL, for the config's own. */
struct gpace_client *gpace_client_open(const char *config, const char *endpoint);
void gpace_client_close(struct gpace_client *client);
/* Waits for the response's last cell. `name` is the object's, as in the corpus, and picks the
 * schedule. The guest gets only the request. */
int gpace_client_call(struct gpace_client *client, const char *name, const void *request,
                      size_t size, struct gpace_message *response);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
