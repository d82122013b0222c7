/* A client config. docs/reference/gpace.md gives the format. */
#pragma once

#include "connect/endpoints.h"
#include "http/origin.h"
#include "tunnel/knocker.h"

enum {
    CONFIG_VERSION = 1,
    CONFIG_SIZE_MAX = 16384,
};

struct config {
    char endpoint[ENDPOINTS_SIZE_MAX];
    bool has_gateway;
    struct origin gateway;
    struct credentials credentials;
};

/* `text` is used up. No error repeats any part of it, since that part could be the key. */
bool config_parse(struct config *config, char *text, struct error *error);
/* `endpoint`, unless it is NULL, replaces the file's endpoint and its gateway. */
bool config_load(struct config *config, const char *path, const char *endpoint,
                 struct error *error);
