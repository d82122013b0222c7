#include "connect/endpoints.h"

#include "tunnel/base.h"

struct endpoints {
    char text[ENDPOINTS_SIZE_MAX];
    const char *each[ENDPOINTS_MAX];
    unsigned count;
};

static bool split(struct endpoints *endpoints, const char *list)
{
    size_t size = strlen(list) + 1;
    char *rest = endpoints->text;

    if (size > sizeof endpoints->text)
        return false;
    memcpy(rest, list, size);
    endpoints->count = 0;
    do {
        const char *endpoint = strsep(&rest, ",");

        endpoints->each[endpoints->count++] = endpoint + strspn(endpoint, " ");
    } while (rest && endpoints->count < ENDPOINTS_MAX);
    return !rest;
}

bool endpoints_are_sound(const char *list)
{
    struct endpoints endpoints;
    bool is_sound = split(&endpoints, list);

    for (unsigned i = 0; is_sound && i < endpoints.count; i++)
        is_sound = address_split(endpoints.each[i], (char[HOST_MAX]){0}, &(uint16_t){0},
                                 &(struct error){0});
    return is_sound;
}

bool endpoints_resolve(struct address *address, const char *list, unsigned choice,
                       struct error *error)
{
    struct endpoints endpoints;

    if (!split(&endpoints, list))
        return failed(error, "there are more than %d endpoints", ENDPOINTS_MAX);
    return address_resolve(address, endpoints.each[choice % endpoints.count],
                           choice / endpoints.count, error);
}
