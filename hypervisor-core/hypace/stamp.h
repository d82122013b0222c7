/* A gateway stamps each knock that it relays for a public reader. The stamp shows that the reader
 * has passed the gateway's limits, and that the tag before it is the gateway's. */
#pragma once

#include "tunnel/batch.h"

bool stamp_is_valid(const uint8_t stamp_key[KEY_SIZE], const struct datagram *knock);
