/* Chooses and attaches the scheduler's BPF programs. */
#pragma once

#include "capture/bpf/programs.h"

/* Call it before they are loaded. */
void scheduler_programs_choose(BpfPrograms *programs, const BackendOptions *options);

/* Attaches those on tracepoints that this kernel has. Returns a new array of their links. */
GPtrArray *scheduler_programs_attach(const BpfPrograms *programs, GError **error);

/* A new array of SchedSleeper, empty where the kernel cannot list them. */
GArray *scheduler_programs_list_sleepers(const BpfPrograms *programs);
