#include "runtimes/jvm/service.h"

#include "elf/worker.h"
#include "runtimes/inspected.h"
#include "runtimes/jvm/hotspot.h"

static void handle_request(G_GNUC_UNUSED Cursor *request, const int *fds, size_t fd_count,
                           GByteArray *reply)
{
    g_autoptr(Image) image = fd_count ? image_open(fds[0], NULL) : NULL;
    size_t segment_count = 0;
    const GElf_Phdr *code = image ? image_code_segments(image, &segment_count) : NULL;
    for (size_t i = 0; segment_count && i < HOTSPOT_SYMBOL_COUNT; i++) {
        InspectedSymbol symbol = inspected_symbol(&(Inspected){image, ""}, hotspot_symbols[i]);
        if (!symbol.name) {
            g_byte_array_set_size(reply, 0);
            return;
        }
        uint64_t distance = symbol.address - code->p_vaddr + code->p_offset;
        g_byte_array_append(reply, (const uint8_t *)&distance, sizeof distance);
    }
}

int jvm_service_run(void)
{
    return worker_serve(handle_request);
}
