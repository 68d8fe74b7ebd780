/* Takes the place of kernel_source.c in a build without BPF, which has no use for it. */
#include "capture/memory/kernel_source.h"

bool memory_command_has_own_malloc(G_GNUC_UNUSED const char *command)
{
    return false;
}

Source *memory_kernel_source_new(G_GNUC_UNUSED Capture *capture,
                                 G_GNUC_UNUSED const MemoryOptions *options,
                                 G_GNUC_UNUSED const BackendOptions *programs)
{
    return NULL;
}

WaitingStacks *memory_kernel_source_stacks(G_GNUC_UNUSED Source *source)
{
    return NULL;
}
