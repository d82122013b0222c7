#pragma once

#include "io/text.h"
#include "tunnel/settings.h"

/* Reads KEY=VALUE words. What is not named takes its default. */
bool settings_parse(struct settings *settings, char *const *words, size_t count,
                    struct error *error);
