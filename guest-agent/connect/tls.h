/* A TLS client that works on buffers, and does no I/O once it has been started. */
#pragma once

#include "http/origin.h"
#include "io/text.h"

#include <openssl/types.h>

/* Without a session, bytes pass unchanged. */
struct tls {
    SSL *session;
};

/* Starts a session if the origin is https. It reads the system's certificates, which is slow. */
void tls_init(struct tls *tls, const struct origin *origin);
void tls_free(struct tls *tls);

/* Adds to `plain` what these bytes from the wire complete. */
bool tls_open(struct tls *tls, const uint8_t *data, size_t size, struct buffer *plain,
              struct error *error);
/* Adds to `wire` what the handshake has to say. Once that is over, it also uses up `plain`. */
bool tls_seal(struct tls *tls, struct buffer *plain, struct buffer *wire, struct error *error);
