#include "symbols/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/descriptor.h"

enum {
    MAX_BYTES = 256 << 20
};

static bool decompress(Cursor input, int fd)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_BYTES, 0);
    stream.next_in = input.data;
    stream.avail_in = input.size;
    while (status == LZMA_OK && stream.total_out < MAX_BYTES) {
        uint8_t block[1 << 16];
        stream.next_out = block;
        stream.avail_out = sizeof block;
        status = lzma_code(&stream, LZMA_FINISH);
        ssize_t size = stream.next_out - block;
        if (write(fd, block, size) != size)
            status = LZMA_MEM_ERROR;
    }
    lzma_end(&stream);
    return status == LZMA_STREAM_END;
}

Image *mini_debug_open(Image *binary)
{
    ImageRange section;
    if (!image_section(binary, ".gnu_debugdata", &section))
        return NULL;
    g_auto(Descriptor) fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
    if (fd < 0 || !decompress(section.bytes, fd))
        return NULL;
    return image_open(descriptor_steal(&fd), NULL);
}
