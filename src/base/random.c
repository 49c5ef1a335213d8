#include "base/random.h"

#include <stdlib.h>
#include <uv.h>

uint64_t gsi_random(void)
{
    uint64_t value = 0;
    if (uv_random(NULL, NULL, &value, sizeof value, 0, NULL) != 0)
        abort();
    return value;
}
