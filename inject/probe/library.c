/* Sets libsonde up when it is loaded. */
#include "probe/thread_state.h"

static const uint32_t no_levels = 0;
const uint32_t *sonde_levels_on = &no_levels;

const ChannelKind channel_kind = {
    .name = PROBE_CHANNEL_NAME,
    .variable = PROBE_CHANNEL_VARIABLE,
    .size_bytes = sizeof(ProbeChannel),
    .inherit = catalog_inherit,
    .free_extension = thread_state_free,
};

__attribute__((constructor)) static void open_channel(void)
{
    channel_open();
    sonde_levels_on = &channel_header->invitation.settings[SETTING_LEVELS];
}
