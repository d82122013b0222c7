/* The fields that keep a browser from loading anything outside the tunnel. */
#pragma once

#include "http/bundle.h"
#include "http/http.h"

/* Replaces `policy` with whole lines of a head, which allow the origins that `bundle` lists. */
void policy_write(struct buffer *policy, const struct bundle *bundle);
/* Whether a server's field would have the browser contact another host, whatever the policy. */
bool policy_forbids(const struct field *field, const uint8_t *message);
