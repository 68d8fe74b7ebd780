/* Stands in for disassembly.c in a build without Capstone. */
#include "symbols/disassembly.h"

const bool has_disassembler = false;

void disassemble_function(G_GNUC_UNUSED Resolver *resolver, G_GNUC_UNUSED uint64_t address,
                          G_GNUC_UNUSED GByteArray *reply)
{
}
