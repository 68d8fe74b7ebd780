/* The host's half of scripts.bpf.h. */
#pragma once

#include "capture/bpf/programs.h"

/* Before loading. With every runtime switched off, the walkers take no memory. */
void script_programs_choose(BpfPrograms *programs, const BackendOptions *options);

/* Has the walkers run in the processes that `interpreters` finds. */
void script_programs_serve(BpfPrograms *programs, Interpreters *interpreters);
