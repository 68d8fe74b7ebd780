/* Disassembles the code of x86-64 and arm64 files, on either machine. For use in a worker. */
#pragma once

#include "symbols/resolver.h"

/* False if Capstone is not installed, or the build was without it. */
bool has_disassembler(void);

/* Appends the instructions of the function around `address`, as protocol.h describes. */
void disassemble_function(Resolver *resolver, uint64_t address, GByteArray *reply);
