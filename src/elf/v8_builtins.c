#include "elf/v8_builtins.h"

/* The block takes over a megabyte, and no other code without CFI comes near that. */
#define LEAST_BLOCK_BYTES (512u << 10)
#define METADATA_SYMBOL "v8dbg_SmiTag"

bool v8_has_metadata(Image *image)
{
    ImageRange names;
    return image_section(image, ".dynstr", &names) &&
           memmem(names.bytes.data, names.bytes.size, METADATA_SYMBOL, sizeof METADATA_SYMBOL);
}

/* The lowest address from `low` on after which no FDE comes before `end`. */
static uint64_t find_gap_start(const FrameIndex *frames, uint64_t low, uint64_t end)
{
    for (uint64_t high = end; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        FrameEntry entry;
        if (frame_index_find(frames, middle, &entry) && entry.start >= end)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

ImageRange v8_builtins_find(Image *image, const FrameIndex *frames)
{
    ImageRange text;
    if (!v8_has_metadata(image) || !image_section(image, ".text", &text))
        return (ImageRange){0};
    for (uint64_t offset = 0; offset < text.bytes.size; offset += LEAST_BLOCK_BYTES / 2) {
        FrameEntry next;
        if (frame_index_find(frames, text.address + offset, &next) &&
            next.start >= text.address + offset + LEAST_BLOCK_BYTES) {
            uint64_t start = find_gap_start(frames, text.address, next.start);
            cursor_seek(&text.bytes, start - text.address);
            return (ImageRange){cursor_slice(&text.bytes, next.start - start), start};
        }
    }
    return (ImageRange){0};
}
