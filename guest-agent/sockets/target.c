#include "sockets/target.h"

#include "sockets/tcp.h"

enum {
    TRIES_MAX = 3,
};

bool target_init(struct target *target, const char *text, struct error *error)
{
    *target = (struct target){.text = text};
    if (strncmp(text, "unix:", strlen("unix:")) == 0)
        return address_of_path(&target->address, text + strlen("unix:"), error);
    return address_split(text, target->host, &(uint16_t){0}, error) &&
           address_resolve(&target->address, text, 0, error);
}

int target_dial(struct target *target, struct attempt *attempt)
{
    int fd = -1;

    for (; fd < 0 && attempt->count < TRIES_MAX; attempt->count++) {
        /* The name is resolved again, unless another connection has done that since this one
         * failed. */
        if (attempt->count && attempt->choice == target->choice && target->host[0])
            address_resolve(&target->address, target->text, ++target->choice, &(struct error){0});
        attempt->choice = target->choice;
        fd = tcp_dial(&target->address);
    }
    return fd;
}
