/* Taking a whole HTTP message apart, and putting an edited one together. */
#pragma once

#include "http/http.h"

struct response {
    struct http parsed;
    const uint8_t *message;
    struct buffer body; /* without its chunks' framing */
};

/* False if the message is cut short or malformed. Either way, the caller frees `body`. */
bool response_read(struct response *response, const uint8_t *message, size_t size);

/* Every field of `message`, except those in `omitted`, which ends with NULL. */
void compose_fields(struct buffer *to, const struct http *parsed, const uint8_t *message,
                    const char *const *omitted);
/* A status line and the fields of `model`, for a body of `size` bytes that is not the model's. The
 * caller may add fields, and ends the head. */
void compose_head(struct buffer *to, const struct response *model, const char *status,
                  uint64_t size);
