/* Takes the place of source.c in a build without BPF, where nothing calls it. */
#include "capture/syscalls/source.h"

Source *syscall_source_new(G_GNUC_UNUSED Capture *capture, G_GNUC_UNUSED int64_t slow_ns)
{
    g_assert_not_reached();
}
