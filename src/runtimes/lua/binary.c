#include "runtimes/lua/binary.h"

#include "elf/frame_index.h"
#include "runtimes/lua/layouts.h"

#define LEAST_LOOP_BYTES 2500
#define MAX_FUNCTIONS_BEFORE_LOOP 48
#define MAX_INSTRUCTIONS_AFTER_ADRP 8

const LuaLayout *lua_layout(unsigned minor, unsigned release)
{
    const LuaLayout *found = NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(lua_layouts); i++) {
        if (lua_layouts[i].minor == minor && lua_layouts[i].release <= release)
            found = &lua_layouts[i];
    }
    return found;
}

#ifdef ARCH_X86_64

#define INSTRUCTION_ALIGNMENT 1

/* As a distance from the instruction's end, or in a program at a fixed address as it is. */
static bool refers_to(Cursor code, uint64_t address, uint64_t target)
{
    uint8_t opcode = cursor_u8(&code);
    if ((opcode & 0xf8) == 0xb8)
        return cursor_u32(&code) == target;
    return opcode == 0x8d && (cursor_u8(&code) & 0xc7) == 0x05 &&
           address + 6 + (int32_t)cursor_u32(&code) == target;
}

#else

#define INSTRUCTION_ALIGNMENT 4

/* An adrp gives the page, and an add to that register the rest. */
static bool refers_to(Cursor code, uint64_t address, uint64_t target)
{
    uint32_t adrp = cursor_u32(&code);
    int64_t pages = (int32_t)((adrp & 0x00ffffe0) << 8 | (adrp >> 29 & 3) << 11) >> 11;
    if ((adrp & 0x9f000000) != 0x90000000 || (address >> 12) + pages != target >> 12)
        return false;
    uint32_t add = 0x91000000 | (target & 0xfff) << 10 | (adrp & 31) << 5;
    for (int i = 0; i < MAX_INSTRUCTIONS_AFTER_ADRP; i++) {
        if ((cursor_u32(&code) & ~31u) == add)
            return true;
    }
    return false;
}

#endif

/* The message is used by the loop, or by a helper a little before it. No other function near there
 * is as large. */
static CodeRange find_loop_after(const FrameIndex *index, uint64_t address)
{
    FrameEntry entry;
    for (int i = 0; i < MAX_FUNCTIONS_BEFORE_LOOP && frame_index_find(index, address, &entry);
         i++) {
        if (entry.end - entry.start >= LEAST_LOOP_BYTES)
            return (CodeRange){entry.start, entry.end};
        address = entry.end;
    }
    return (CodeRange){0};
}

static CodeRange find_loop(const Inspected *binary, uint64_t message)
{
    InspectedSymbol symbol = inspected_symbol(binary, "luaV_execute");
    if (symbol.name)
        return (CodeRange){symbol.address, symbol.address + symbol.size_bytes};
    ImageRange text;
    if (!image_section(binary->image, ".text", &text))
        return (CodeRange){0};
    /* From the end, since the cold parts of all functions come first. */
    for (size_t at = text.bytes.size; at >= INSTRUCTION_ALIGNMENT;) {
        text.bytes.position = at -= INSTRUCTION_ALIGNMENT;
        if (refers_to(text.bytes, text.address + at, message)) {
            g_autoptr(FrameIndex) index = frame_index_new(binary->image);
            return find_loop_after(index, text.address + at);
        }
    }
    return (CodeRange){0};
}

/* A linker may drop lua_ident, which alone has the release. That is then taken for the last. */
static void find_version(const Inspected *binary, unsigned *minor, unsigned *release)
{
    static const char *const prefixes[] = {"$LuaVersion: Lua 5.", "$Lua: Lua 5.", "Lua 5."};
    *minor = 0, *release = UINT16_MAX;
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes) && !*minor; i++) {
        uint64_t address = inspected_find_text(binary, prefixes[i]);
        if (!address)
            continue;
        Cursor bytes = inspected_bytes(binary, address + strlen(prefixes[i]));
        char *rest;
        *minor = strtoul(cursor_string(&bytes), &rest, 10);
        if (*rest == '.')
            *release = strtoul(rest + 1, NULL, 10);
    }
}

bool lua_inspect(const Inspected *binary, RuntimeFacts *facts)
{
    if (!inspected_may_use(binary, "strcoll") || !inspected_find_text(binary, "'for' "))
        return false;
    uint64_t message = inspected_find_text(binary, "'for' step is zero")
                           ?: inspected_find_text(binary, "'for' step must be a number");
    unsigned minor, release;
    find_version(binary, &minor, &release);
    if (!message || !minor || inspected_find_text(binary, "jit.util"))
        return false;
    g_snprintf(facts->version, sizeof facts->version,
               release == UINT16_MAX ? "Lua 5.%u" : "Lua 5.%u.%u", minor, release);

    const LuaLayout *layout = lua_layout(minor, release);
    CodeRange loop = layout ? find_loop(binary, message) : (CodeRange){0};
    if (loop.start < loop.end)
        *(LuaFacts *)facts->data = (LuaFacts){loop_at(binary, loop), *layout};
    else
        g_strlcpy(facts->refusal,
                  layout ? "its interpreter's loop cannot be found. Leave it its symbols"
                         : "this sonde knows only 5.1.5, 5.3 from 5.3.2 and 5.4 from 5.4.2",
                  sizeof facts->refusal);
    return true;
}
