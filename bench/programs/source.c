/* source RING BYTES: a guest that answers every request with BYTES bytes. */
#include "io/program.h"
#include "libgpace/gpace.h"

int main(int argc, char **argv)
{
    size_t size = option_number("BYTES", argc > 2 ? argv[2] : "", 1, UINT32_MAX);
    struct gpace_guest *guest = gpace_guest_open(argv[1]);
    uint8_t *response = memset(must(malloc(size)), 'x', size);
    struct gpace_message request;

    while (guest && gpace_guest_receive(guest, &request, -1) > 0)
        gpace_guest_reply(guest, request.id, response, size);
    free(response);
    die("%s", gpace_error());
}
