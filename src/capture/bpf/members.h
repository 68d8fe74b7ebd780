/* Keeps the kernel's copy of a roster. */
#pragma once

#include "capture/bpf/programs.h"

/* Call it once the programs are loaded. */
bool bpf_members_attach(BpfPrograms *programs, GError **error);

/* False if there is no room for the process. */
bool bpf_members_change(BpfPrograms *programs, const FeatureChange *change);
