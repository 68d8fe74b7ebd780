#include "unwind/gap.h"

#include "unwind/layout.h"

#define MAX_PROLOGUE_INSTRUCTIONS 16
#define MAX_GLANCE_INSTRUCTIONS 48

/* No alignment in use asks for more, and the limit keeps a field of padding from costing its
 * square. */
#define MAX_PADDING_BYTES 64

uint32_t gap_skip_padding(const Gap *gap, uint32_t position)
{
    size_t limit = MIN(gap->code.bytes.size, position + MAX_PADDING_BYTES);
    while (position < limit) {
        Instruction instruction;
        gap_decode(gap, position, &instruction);
        if (instruction.control != CONTROL_PADDING)
            break;
        position += instruction.size;
    }
    return position;
}

static bool is_function(const Gap *gap, uint64_t address)
{
    for (guint i = 0; i < gap->stubs->len; i++) {
        const ImageRange *section = &g_array_index(gap->stubs, ImageRange, i);
        if (address - section->address < section->bytes.size)
            return true;
    }
    FrameEntry entry;
    return frame_index_find(gap->frames, address, &entry) && entry.start == address;
}

static bool decode_at(const Gap *gap, uint64_t address, Instruction *instruction)
{
    Cursor code = gap->text->bytes;
    cursor_seek(&code, address - gap->text->address);
    instruction_decode(code, instruction);
    return cursor_remaining(&code) > 0;
}

/* Takes one path, which must come to a return soon and without a call. */
bool gap_is_tail_call(const Gap *gap, uint64_t address)
{
    if (is_function(gap, address))
        return true;
    Layout layout = layout_at_entry();
    Instruction instruction;
    for (int i = 0; i < MAX_GLANCE_INSTRUCTIONS && decode_at(gap, address, &instruction); i++) {
        if (instruction.control == CONTROL_RETURN)
            return layout_can_return(&layout, instruction.return_register);
        if (instruction.control > CONTROL_JUMP || !layout_apply(&layout, &instruction))
            return false;
        address += instruction.control == CONTROL_JUMP ? instruction.distance : instruction.size;
    }
    return false;
}

bool gap_is_subroutine(const Gap *gap, uint64_t address)
{
    if (is_function(gap, address))
        return false;
    Layout layout = layout_at_entry();
    Instruction instruction = {0};
    for (int i = 0; i < MAX_PROLOGUE_INSTRUCTIONS && instruction.control <= CONTROL_BRANCH; i++) {
        if (!decode_at(gap, address, &instruction) || !layout_apply(&layout, &instruction) ||
            !layout_can_return(&layout, ARCH_LINK_REGISTER))
            return false;
        address += instruction.size;
    }
    return true;
}
