/* --syscalls: counts the targets' system calls, and takes the stacks of slow ones. */
#pragma once

#include "capture/source.h"

/* It needs the bpf back end. */
Source *syscall_source_new(Capture *capture, int64_t slow_ns);
