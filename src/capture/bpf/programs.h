/* Loads the BPF programs, and keeps their set of targets. */
#pragma once

#include "capture/backend.h"
#include "wire/bpf.h"
#include "wire/sched.h"

#include "sonde.skel.h"

typedef struct sonde_bpf BpfPrograms;

/* An error's message is a phrase that says why not, with no full stop. It is ERROR_INPUT only if
 * the BTF file is at fault. */
BpfPrograms *bpf_programs_load(const Target *target, const BackendOptions *options, GError **error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BpfPrograms, sonde_bpf__destroy)

/* Maps a BPF_F_MMAPABLE array for writing. The result keeps the map alive until it is dropped. */
GBytes *bpf_programs_map_array(const struct bpf_map *map, GError **error);
