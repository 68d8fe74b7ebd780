/* LuaJIT has no releases, and forks add to its global state. But its virtual machine is written in
 * assembly, so the instructions that jump to a trace are the same in every build. They say where
 * that state has what is needed, and they differ in a build with 32-bit references. */
#include "runtimes/luajit/binary.h"

#include "elf/frame_index.h"
#include "runtimes/luajit/layouts.h"

#define LEAST_MACHINE_BYTES 8192

_Static_assert(G_N_ELEMENTS(luajit_layouts) == 1, "nothing would tell two layouts apart");

const LuajitLayout *luajit_layout(void)
{
    return luajit_layouts;
}

/* A cursor at the first such bytes, which is a failed one if there are none. */
static Cursor find_code(Cursor code, const void *bytes, size_t size)
{
    const uint8_t *found = code.data ? memmem(code.data, code.size, bytes, size) : NULL;
    cursor_seek(&code, found ? (uint64_t)(found - code.data) : UINT64_MAX);
    return code;
}

#ifdef ARCH_X86_64

/*     mov rcx, [r14 + traces]; mov rax, [rcx + rax * 8]; mov rax, [rax + code]
 *     mov rbp, [rsp + thread]; mov [r14 + trace_base], rdx
 * Each entry sets r14 to a place beyond the global state:
 *     mov r14, [rbp + global]; add r14, distance */
static Cursor read_trace_entry(Cursor text, LuajitProcess *process)
{
    const LuajitLayout *layout = &process->layout;
    const uint8_t jump[] = {0x48,
                            0x8b,
                            0x04,
                            0xc1,
                            0x48,
                            0x8b,
                            0x40,
                            layout->trace_code,
                            0x48,
                            0x8b,
                            0x6c,
                            0x24,
                            layout->entry_thread,
                            0x49,
                            0x89,
                            0x96};
    const uint8_t setup[] = {0x4c, 0x8b, 0x75, layout->thread_global, 0x49, 0x81, 0xc6};
    Cursor code = find_code(text, jump, sizeof jump), rest = code;
    cursor_seek(&code, code.position - sizeof(uint32_t));
    rest = find_code(cursor_slice(&rest, cursor_remaining(&rest)), setup, sizeof setup);
    cursor_take(&rest, sizeof setup);
    uint32_t distance = cursor_u32(&rest);
    process->global_traces = distance + cursor_u32(&code);
    cursor_take(&code, sizeof jump);
    process->global_trace_base = distance + cursor_u32(&code);
    code.failed |= rest.failed;
    return code;
}

#else

#define OFFSET_BITS 0x003ffc00
#define MAX_INSTRUCTIONS_BEFORE_JUMP 8

/*     ldr x0, [x22, traces]; ...; str x19, [x22, trace_base]; ...; sub sp, sp, 16; br x27 */
static Cursor read_trace_entry(Cursor text, LuajitProcess *process)
{
    const uint32_t jump[] = {0xd10043ff, 0xd61f0360};
    Cursor code = find_code(text, jump, sizeof jump);
    cursor_seek(&code, code.position - MAX_INSTRUCTIONS_BEFORE_JUMP * sizeof *jump);
    for (int i = 0; i < MAX_INSTRUCTIONS_BEFORE_JUMP; i++) {
        uint32_t instruction = cursor_u32(&code), offset = (instruction & OFFSET_BITS) >> 7;
        if ((instruction & ~OFFSET_BITS) == 0xf94002c0)
            process->global_traces = offset;
        else if ((instruction & ~OFFSET_BITS) == 0xf90002d3)
            process->global_trace_base = offset;
    }
    code.failed |= !process->global_traces || !process->global_trace_base;
    return code;
}

#endif

/* One FDE covers all of the machine. */
static bool describe_machine(const Inspected *binary, LuajitProcess *process)
{
    ImageRange text;
    if (!image_section(binary->image, ".text", &text))
        return false;
    process->layout = *luajit_layout();
    Cursor code = read_trace_entry(text.bytes, process);
    process->trace_entry = text.address + code.position;
    g_autoptr(FrameIndex) index = frame_index_new(binary->image);
    FrameEntry entry;
    if (code.failed || !frame_index_find(index, process->trace_entry, &entry) ||
        entry.start > process->trace_entry)
        return false;
    process->machine = entry.start;
    process->machine_bytes = entry.end - entry.start;
    return process->machine_bytes >= LEAST_MACHINE_BYTES;
}

bool luajit_inspect(const Inspected *binary, RuntimeFacts *facts)
{
    uint64_t name = inspected_may_use(binary, "tmpfile") && inspected_find_text(binary, "jit.util")
                        ? inspected_find_text(binary, "LuaJIT 2.")
                        : 0;
    if (!name)
        return false;
    Cursor bytes = inspected_bytes(binary, name);
    const char *version = cursor_string(&bytes);
    const char *rest = strchr(version + MIN(strlen(version), strlen("LuaJIT ")), ' ');
    g_snprintf(facts->version, sizeof facts->version, "%.*s",
               rest ? (int)(rest - version) : (int)sizeof facts->version, version);

    /* Strings and entries had other layouts until shortly before that module came. */
    const char *refusal = "";
    if (!g_str_has_prefix(version, "LuaJIT 2.1") || !inspected_find_text(binary, "string.buffer"))
        refusal = "this sonde knows only 2.1, from its sources of 2022 on";
    else if (!describe_machine(binary, (LuajitProcess *)facts->data))
        refusal = "it is built without its compiler, or with 32-bit references";
    g_strlcpy(facts->refusal, refusal, sizeof facts->refusal);
    return true;
}
