/* Options and signals, alike in `hypace` and `gpace`. A bad option ends the program. */
#pragma once

#include "io/text.h"

#include <getopt.h>

/* Like getopt_long. It answers 'h' itself, with `usage`. */
int next_option(int argc, char **argv, const struct option *options, const char *usage);
uint32_t option_number(const char *option, const char *text, uint32_t least, uint32_t most);
/* Blocks SIGTERM and SIGINT, and returns a descriptor that becomes readable at either. */
int stop_signals(void);
