/* Disassembles the code of x86-64 and arm64 files, on either machine. For use in a worker. */
#pragma once

#include "symbols/resolver.h"

/* False in a build without Capstone. */
extern const bool has_disassembler;

/* Appends the instructions of the function around `address`, as protocol.h describes. */
void disassemble_function(Resolver *resolver, uint64_t address, GByteArray *reply);
