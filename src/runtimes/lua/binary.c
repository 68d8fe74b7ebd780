#include "runtimes/lua/binary.h"

#include "elf/frame_index.h"
#include "runtimes/lua/layouts.h"

#define LEAST_LOOP_BYTES 2500
#define MAX_STEPS_TO_LOOP 3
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

/* What the instruction would call, jump to or take the address of, if one starts here; or 0. */
static uint64_t target_of(Cursor code, uint64_t address)
{
    uint8_t opcode = cursor_u8(&code);
    if ((opcode & 0xf8) == 0xb8) /* in a program at a fixed address */
        return cursor_u32(&code);
    if (opcode == 0xe8 || opcode == 0xe9)
        return address + 5 + (int32_t)cursor_u32(&code);
    uint8_t next = cursor_u8(&code);
    bool is_relative =
        (opcode == 0x8d && (next & 0xc7) == 0x05) || (opcode == 0x0f && next >> 4 == 8);
    return is_relative ? address + 6 + (int32_t)cursor_u32(&code) : 0;
}

#else

#define INSTRUCTION_ALIGNMENT 4

/* What the instruction calls, jumps to or takes the address of; or 0. An adrp gives the page, and
 * an add to that register the rest. */
static uint64_t target_of(Cursor code, uint64_t address)
{
    uint32_t first = cursor_u32(&code);
    if ((first & 0x7c000000) == 0x14000000)
        return address + ((int32_t)(first << 6) >> 4);
    if ((first & 0x9f000000) != 0x90000000)
        return 0;
    int64_t pages = (int32_t)((first & 0x00ffffe0) << 8 | (first >> 29 & 3) << 11) >> 11;
    for (int i = 0; i < MAX_INSTRUCTIONS_AFTER_ADRP; i++) {
        uint32_t add = cursor_u32(&code);
        if ((add & 0xffc003e0) == (0x91000000 | (first & 31) << 5))
            return ((address >> 12) + pages) << 12 | (add >> 10 & 0xfff);
    }
    return 0;
}

#endif

/* A function that refers to the range from outside; empty if there is none. */
static CodeRange find_user(ImageRange text, const FrameIndex *index, CodeRange used)
{
    for (size_t at = 0; at < text.bytes.size; at += INSTRUCTION_ALIGNMENT) {
        uint64_t address = text.address + at, size = used.end - used.start;
        text.bytes.position = at;
        FrameEntry entry;
        if (target_of(text.bytes, address) - used.start < size && address - used.start >= size &&
            frame_index_find(index, address, &entry) && entry.start <= address)
            return (CodeRange){entry.start, entry.end};
    }
    return (CodeRange){0};
}

/* The message is used by the loop, by a small helper that only it calls, or by a cold part. */
static CodeRange find_loop(const Inspected *binary, uint64_t message)
{
    InspectedSymbol symbol = inspected_symbol(binary, "luaV_execute");
    if (symbol.name)
        return (CodeRange){symbol.address, symbol.address + symbol.size_bytes};
    ImageRange text;
    if (!image_section(binary->image, ".text", &text))
        return (CodeRange){0};
    g_autoptr(FrameIndex) index = frame_index_new(binary->image);
    CodeRange user = {message, message + 1};
    for (int i = 0; i < MAX_STEPS_TO_LOOP; i++) {
        user = find_user(text, index, user);
        if (user.end - user.start >= LEAST_LOOP_BYTES)
            return user;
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
                         : "this sonde knows only 5.1.5, 5.3 from 5.3.1, and 5.4",
                  sizeof facts->refusal);
    return true;
}
