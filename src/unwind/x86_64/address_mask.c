#include "unwind/machine.h"

uint64_t machine_address_mask(void)
{
    return UINT64_MAX;
}
