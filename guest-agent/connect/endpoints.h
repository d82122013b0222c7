/* A config's endpoints: one HOST:PORT, or several with commas between them. */
#pragma once

#include "io/address.h"

enum {
    ENDPOINTS_MAX = 8,
    ENDPOINTS_SIZE_MAX = ENDPOINTS_MAX * (HOST_MAX + sizeof "[]:65535, "),
};

bool endpoints_are_sound(const char *list);
/* As address_resolve, for a sound list. Successive choices take the endpoints in turn, and then
 * each one's next address. */
bool endpoints_resolve(struct address *address, const char *list, unsigned choice,
                       struct error *error);
