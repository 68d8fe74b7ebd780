/* What the readers of GPUs share. Private to this folder. */
#pragma once

#include "capture/system/round.h"

#define GPU_UNREAD (-1)
#define DRM_CARDS "sys/class/drm/card{[0-9],[0-9][0-9]}" /* and not their connectors */

/* One process's use of one GPU, as its driver tells. */
typedef struct {
    int32_t pid;
    char gpu[16];         /* the instance */
    bool computes;        /* it is more than a program that draws */
    int64_t memory_bytes; /* these two may be GPU_UNREAD */
    int64_t load_per_mille;
} GpuUse;

/* Finds or adds one in an array of them. The result lasts until the next call. */
GpuUse *gpu_use_claim(GArray *uses, int32_t pid, const char *gpu);

/* Each adds the readings of its GPUs, and returns false if there is none. Those that know of all
 * processes add them to `uses`. */
bool read_jetson(Round *round, GArray *uses);
bool read_drm_cards(Round *round);

typedef struct Nvml Nvml;
bool read_nvml(const Nvml *nvml, Round *round, GArray *uses);

/* Adds the use that a process makes of these descriptors, an array of int32_t. `engines` is the
 * caller's table for this process, from drm_engines_new(). */
GHashTable *drm_engines_new(void);
void read_drm_clients(Round *round, int32_t pid, const GArray *fds, GHashTable *engines,
                      GArray *uses);
