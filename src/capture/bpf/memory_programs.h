/* The host's half of memory.bpf.h. */
#pragma once

#include "capture/bpf/programs.h"

/* Before loading. */
void memory_programs_choose(BpfPrograms *programs, const BackendOptions *options);
