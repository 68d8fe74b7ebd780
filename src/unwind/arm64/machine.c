#include "unwind/machine.h"

#define PUSH_X16_AND_X30 0xa9bf7bf0 /* stp x16, x30, [sp, #-16]! */
#define HEADER_BYTES 32

/* mov x8, #__NR_rt_sigreturn; svc #0 */
const Cursor machine_signal_return = {.data = (const uint8_t *)"\x68\x11\x80\xd2\x01\0\0\xd4",
                                      .size = 8};

/* No stub changes the link register. Only the header, which calls the binder, uses the stack. */
void machine_paint_stubs(Canvas *canvas, const ImageRange *section)
{
    UnwindRule rule = rule_at_entry();
    canvas_paint(canvas, section->address, section->address + section->bytes.size, &rule);

    /* A landing pad (bti c) may come before the push. */
    Cursor code = section->bytes;
    for (int i = 0; i < 2; i++) {
        if (cursor_u32(&code) == PUSH_X16_AND_X30) {
            rule.cfa_offset = 16;
            canvas_paint(canvas, section->address + code.position, section->address + HEADER_BYTES,
                         &rule);
        }
    }
}

/* After `cbz x0, child; ret`, musl's new thread runs `ldp x1, x0, [sp], #16; blr x1`, and exits. */
void machine_paint_clone(Canvas *canvas, const ImageRange *code)
{
    static const uint32_t child[] = {0xa8c103e1, 0xd63f0020, 0xd2800ba8, 0xd4000001};
    const uint8_t *found = memmem(code->bytes.data, code->bytes.size, child, sizeof child);
    if (found) {
        uint64_t start = code->address + (found - code->bytes.data);
        UnwindRule rule = rule_at_entry();
        rule.kind = RULE_CLONE;
        canvas_paint(canvas, start - 8, start, &rule);
        canvas_paint(canvas, start, start + sizeof child, &(UnwindRule){.kind = RULE_OUTERMOST});
    }
}
