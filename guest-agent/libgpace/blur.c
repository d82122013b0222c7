#include "serve/blur.h"
#include "libgpace/error.h"
#include "libgpace/gpace.h"

struct gpace_blur {
    struct blur blur;
};

struct gpace_blur *gpace_blur_open(const char *ring)
{
    struct gpace_blur *blur = NEW(struct gpace_blur);

    if (blur_open(&blur->blur, ring, last_error()))
        return blur;
    free(blur);
    return NULL;
}

void gpace_blur_close(struct gpace_blur *blur)
{
    if (!blur)
        return;
    blur_close(&blur->blur);
    free(blur);
}

int gpace_blur_request(struct gpace_blur *blur, unsigned bits, uint32_t limit_ms)
{
    unsigned granted = blur_request(&blur->blur, bits, limit_ms, last_error());

    return granted ? (int)granted : -1;
}

int gpace_blur_in_force(struct gpace_blur *blur)
{
    return (int)blur_in_force(&blur->blur, last_error());
}

int gpace_blur_retract(struct gpace_blur *blur)
{
    return blur_retract(&blur->blur, last_error()) ? 0 : -1;
}
