/* Tells from a request's fields who makes it, and why. */
#pragma once

#include "reader/request.h"

struct purpose {
    enum role role;
    bool may_be_frame; /* a navigation by a browser that does not say which frame navigates */
    bool is_foreign;   /* a page of another site asks */
};

struct purpose purpose_of(const struct http *parsed, const uint8_t *message);
