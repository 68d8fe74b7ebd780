/* Turns the kernel's account of a file into its name. */
#pragma once

#include "base/cursor.h"
#include "wire/syscalls.h"

/* A new string, from the rest of a SyscallName after its SyscallRecord: "/etc/hosts", "[pipe]" or
 * "[socket TCP]". */
char *syscall_file_name(SyscallRecordKind kind, Cursor rest);
