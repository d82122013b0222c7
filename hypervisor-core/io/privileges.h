#pragma once

#include "io/text.h"

/* Becomes `user`, or `nobody` if that is NULL and the process is root. Then gives up every
 * capability, the means to gain one, and core dumps. Call it before any thread is started. */
bool privileges_drop(const char *user, struct error *error);
