/* Takes the place of the trace source in a build without BPF. */
#include "base/error.h"
#include "capture/trace/source.h"
#include "capture/trace/watcher.h"

Source *trace_source_new(G_GNUC_UNUSED Capture *capture, G_GNUC_UNUSED const ProbeOptions *options,
                         GError **error)
{
    error_set(error, ERROR_UNSUPPORTED, "this sonde was built without BPF");
    return NULL;
}

Source *watcher_new(G_GNUC_UNUSED Capture *capture, G_GNUC_UNUSED double budget)
{
    return NULL;
}

bool watcher_meet_command(G_GNUC_UNUSED Watcher *watcher, G_GNUC_UNUSED GError **error)
{
    return true;
}
