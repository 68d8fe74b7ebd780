#include "unwind/machine.h"

/* The signature's width depends on the kernel's address size, so have the processor strip one.
 * XPACLRI (hint 7) fills it with bit 55, and does nothing without pointer authentication. */
uint64_t machine_address_mask(void)
{
    register uint64_t link __asm__("x30") = ~(UINT64_C(1) << 55);
    __asm__("hint #7" : "+r"(link));
    return link & ((UINT64_C(1) << 55) - 1);
}
