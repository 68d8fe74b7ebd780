/* Which system calls have a file, and where. */
#pragma once

#include "wire/syscalls.h"

/* Sets each call's SyscallTraits, by its number on this machine. */
void syscall_traits_fill(uint8_t traits[SYSCALL_NUMBER_LIMIT]);
