#include "unwind/machine.h"

/* mov $__NR_rt_sigreturn, %rax; syscall */
const Cursor machine_signal_return = {.data = (const uint8_t *)"\x48\xc7\xc0\x0f\0\0\0\x0f\x05",
                                      .size = 9};

static void paint_depth(Canvas *canvas, uint64_t start, uint64_t end, int32_t pushed_bytes)
{
    UnwindRule rule = rule_at_entry();
    rule.cfa_offset += pushed_bytes;
    canvas_paint(canvas, start, end, &rule);
}

/* A stub jumps through the GOT. Until its symbol is bound, that leads to `push $index; jmp header`,
 * and the header is `push GOT+8; jmp *GOT+16`. Stubs are 16 bytes where there is a header. */
void machine_paint_stubs(Canvas *canvas, const ImageRange *section)
{
    uint64_t start = section->address, end = start + section->bytes.size;
    paint_depth(canvas, start, end, 0);

    Cursor code = section->bytes;
    const uint8_t *header = cursor_take(&code, 16);
    if (!header || header[0] != 0xff || header[1] != 0x35)
        return;
    paint_depth(canvas, start, start + 6, 8);
    paint_depth(canvas, start + 6, start + 16, 16);

    /* The push follows a jump of 6 bytes, or an endbr64 of 4. */
    const uint8_t *stub = cursor_take(&code, 16);
    UnwindRule rule = rule_at_entry();
    rule.kind = RULE_PLT;
    rule.cfa_addend = stub && stub[0] == 0xf3 ? 9 : 11;
    canvas_paint(canvas, start + 16, end, &rule);
}

static void paint_both_threads(Canvas *canvas, uint64_t start, uint64_t end)
{
    UnwindRule rule = rule_at_entry();
    rule.kind = RULE_CLONE;
    canvas_paint(canvas, start, end, &rule);
}

void machine_paint_clone(Canvas *canvas, const ImageRange *code)
{
    /* glibc ends its CFI before `syscall; test %rax, %rax; jl error; jz child; ret`. */
    static const uint8_t shared[] = {0x0f, 0x05, 0x48, 0x85, 0xc0, 0x7c};
    if (code->bytes.size == sizeof shared + 4 &&
        memcmp(code->bytes.data, shared, sizeof shared) == 0)
        paint_both_threads(canvas, code->address + 2, code->address + code->bytes.size);

    /* After `test %eax, %eax; jnz parent`, musl's new thread runs `xor %ebp, %ebp; pop %rdi;
     * call *%r9`, and exits. */
    static const uint8_t child[] = {0x31, 0xed, 0x5f, 0x41, 0xff, 0xd1, 0x89, 0xc7,
                                    0x31, 0xc0, 0xb0, 0x3c, 0x0f, 0x05, 0xf4};
    const uint8_t *found = memmem(code->bytes.data, code->bytes.size, child, sizeof child);
    if (found) {
        uint64_t start = code->address + (found - code->bytes.data);
        paint_both_threads(canvas, start - 4, start);
        canvas_paint(canvas, start, start + sizeof child, &(UnwindRule){.kind = RULE_OUTERMOST});
    }
}
