#include "unwind/service.h"

#include "base/descriptor.h"
#include "elf/worker.h"
#include "unwind/builder.h"

#define OPEN_FILES 64

static struct {
    uint32_t binary_id;
    TableBuilder *builder;
} open_files[OPEN_FILES];

static void handle_request(Cursor *message, const int *fds, size_t fd_count, GByteArray *reply)
{
    g_auto(Descriptor) fd = fd_count ? fds[0] : -1;
    TableRequest request;
    cursor_copy(message, &request, sizeof request);

    size_t slot = request.binary_id % OPEN_FILES;
    if (open_files[slot].binary_id != request.binary_id) {
        g_clear_pointer(&open_files[slot].builder, table_builder_free);
        open_files[slot].binary_id = request.binary_id;
        open_files[slot].builder = table_builder_new(descriptor_steal(&fd));
    }

    g_autoptr(Canvas) canvas = canvas_new();
    if (open_files[slot].builder)
        table_builder_paint(open_files[slot].builder, request.chunk, canvas);
    canvas_encode(canvas, reply);
}

int unwind_service_run(void)
{
    return worker_serve(handle_request);
}
