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

/* Time blurring, on a host that offers it. This works beside `gpace serve` or a gpace_guest. */
struct gpace_blur;

/* A handle holds one request at a time, and a guest can have 16 handles. `ring` is as above. */
struct gpace_blur *gpace_blur_open(const char *ring);
void gpace_blur_close(struct gpace_blur *blur);
/* Asks that the low `bits` of every guest's clock be zeroed, for at most `limit_ms`, and waits
 * until they are. Returns how many: fewer than `bits` if the host's cap is lower. */
int gpace_blur_request(struct gpace_blur *blur, unsigned bits, uint32_t limit_ms);
/* The same number while the request is in force, and 0 from when it has ended. */
int gpace_blur_in_force(struct gpace_blur *blur);
/* Does not wait. Returns -1 if the request had ended already, so that some work was not covered. */
int gpace_blur_retract(struct gpace_blur *blur);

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
