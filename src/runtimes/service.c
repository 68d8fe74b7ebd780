#include "runtimes/service.h"

#include "elf/worker.h"

static void describe_code(const Image *image, Inspection *inspection)
{
    size_t count;
    const GElf_Phdr *segments = image_code_segments(image, &count);
    for (size_t i = 0; i < MIN(count, INSPECTION_MAX_SEGMENTS); i++) {
        inspection->code[i].offset = segments[i].p_offset;
        inspection->code[i].size_bytes = segments[i].p_filesz;
        inspection->code[i].address = segments[i].p_vaddr;
    }
}

static void handle_request(Cursor *request, const int *fds, size_t fd_count, GByteArray *reply)
{
    g_autoptr(Image) image = fd_count ? image_open(fds[0], NULL) : NULL;
    if (!image || image_header(image)->e_machine != ARCH_ELF_MACHINE ||
        image_header(image)->e_ident[EI_CLASS] != ELFCLASS64)
        return;
    uint32_t wanted = cursor_u32(request);
    Inspected binary = {image, cursor_string(request)};
    for (RuntimeId id = 0; id < RUNTIME_COUNT && reply->len == 0; id++) {
        Inspection inspection = {.runtime = id};
        if (wanted >> id & 1 && runtimes[id]->inspect(&binary, &inspection.facts)) {
            describe_code(image, &inspection);
            g_byte_array_append(reply, (const uint8_t *)&inspection, sizeof inspection);
        }
    }
}

int runtime_service_run(void)
{
    return worker_serve(handle_request);
}
