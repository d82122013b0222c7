/* The server behind `gpace serve`. Its name may have several addresses, or get a new one. */
#pragma once

#include "io/address.h"

struct target {
    const char *text;
    char host[HOST_MAX]; /* empty for a Unix socket */
    struct address address;
    unsigned choice;
};

/* The tries to make one connection. */
struct attempt {
    unsigned choice, count;
};

/* `text` is HOST:PORT or unix:PATH. */
bool target_init(struct target *target, const char *text, struct error *error);
/* Returns a socket that is connecting, or -1 if there is nothing left to try. After a refusal,
 * call it again with the same attempt: the name is then resolved anew. */
int target_dial(struct target *target, struct attempt *attempt);
