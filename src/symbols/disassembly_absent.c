/* Stands in for disassembly.c in a build without Capstone. */
#include "symbols/disassembly.h"

bool has_disassembler(void)
{
    return false;
}

void disassemble_function(G_GNUC_UNUSED Resolver *resolver, G_GNUC_UNUSED uint64_t address,
                          G_GNUC_UNUSED GByteArray *reply)
{
}
