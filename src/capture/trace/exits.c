#include "capture/trace/exits.h"

#include "unwind/cfi.h"
#include "unwind/instruction.h"

#define HOOK_NAME "__cyg_profile_func_enter"
#define MAX_PIECES 16
#define MAX_PIECE_BYTES (4 << 20)

/* Until the search ends, sites and pieces hold link-time addresses. */
typedef struct {
    const Code *code;
    uint64_t start;
    uint64_t entry;
    Exits *exits;
} Search;

#ifdef ARCH_X86_64

/* Kernels refuse a lock prefix, some take vector instructions for jumps, and stepping over endbr64
 * costs more than emulating the push that usually follows. */
static bool is_passed_over(Cursor code)
{
    uint32_t word = cursor_u32(&code);
    uint8_t first = word & 0xff;
    return first == 0xc4 || first == 0xc5 || first == 0x62 || first == 0xf0 || word == 0xfa1e0ff3;
}

static bool is_plain_return(G_GNUC_UNUSED Cursor code, const Instruction *instruction)
{
    return instruction->size <= 2;
}

/* The prefix "notrack" is for jump tables alone. */
static bool is_table_jump(Cursor code)
{
    return cursor_u8(&code) == 0x3e;
}

static bool is_authenticated(G_GNUC_UNUSED Cursor code)
{
    return false;
}

#define CALL_BYTES 5
#define CALL_ALIGNMENT 1

static bool looks_like_call(const uint8_t *bytes, int64_t distance)
{
    int32_t operand;
    memcpy(&operand, bytes + 1, sizeof operand);
    return bytes[0] == 0xe8 && operand == distance - CALL_BYTES;
}

#else

static bool is_passed_over(G_GNUC_UNUSED Cursor code)
{
    return false;
}

static bool is_plain_return(G_GNUC_UNUSED Cursor code, G_GNUC_UNUSED const Instruction *instruction)
{
    return true;
}

static bool is_table_jump(G_GNUC_UNUSED Cursor code)
{
    return false;
}

/* retaa, braa and their like, which the kernel neither emulates nor can step out of line. */
static bool is_authenticated(Cursor code)
{
    uint32_t word = cursor_u32(&code);
    return word >> 25 == 0x6b && word >> 11 & 1;
}

#define CALL_BYTES 4
#define CALL_ALIGNMENT 4

static bool looks_like_call(const uint8_t *bytes, int64_t distance)
{
    uint32_t word;
    memcpy(&word, bytes, sizeof word);
    return word >> 26 == 0x25 && (int64_t)((int32_t)(word << 6) >> 4) == distance;
}

#endif

static void add_site(Search *search, uint64_t address, SiteRoles roles)
{
    Site *entry = &g_array_index(search->exits->sites, Site, 0);
    if (address == entry->offset)
        entry->roles |= roles;
    else
        g_array_append_vals(search->exits->sites, &(Site){address, roles}, 1);
}

static bool is_in_pieces(const Search *search, uint64_t address)
{
    for (guint i = 0; i < search->exits->pieces->len; i++) {
        const Piece *piece = &g_array_index(search->exits->pieces, Piece, i);
        if (address >= piece->start && address < piece->end)
            return true;
    }
    return false;
}

static bool is_stub(const Code *code, uint64_t address)
{
    static const char *const sections[] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        ImageRange range;
        if (image_section(code->image, sections[i], &range) &&
            address - range.address < range.bytes.size)
            return true;
    }
    return false;
}

static bool find_frame(const Code *code, uint64_t address, FrameEntry *entry)
{
    return frame_index_find(code->frames, address, entry) && entry->start <= address;
}

/* A jump is a tail call only once the function's frame is gone. */
static bool may_be_frameless(const Code *code, uint64_t address)
{
    FrameEntry entry;
    if (!find_frame(code, address, &entry))
        return true;
    g_autoptr(Canvas) canvas = canvas_new();
    canvas->start = address;
    canvas->end = address + 1;
    canvas->first_cell = 0;
    cfi_paint(canvas, &entry);
    const UnwindRule *rule = &rule_set_rules(canvas->rules)[canvas->cells[0]];
    return rule->kind != RULE_CFA || (rule->cfa_register == ARCH_STACK_POINTER &&
                                      rule->cfa_offset == rule_at_entry().cfa_offset);
}

static bool is_hook(const Code *code, uint64_t address)
{
    Symbol symbol;
    if (is_stub(code, address))
        return g_strcmp0(plt_target(code->plt, address), HOOK_NAME) == 0;
    return symbol_table_find(code->symbols, address, &symbol) &&
           g_str_equal(symbol.name, HOOK_NAME);
}

static bool has_target(const Instruction *instruction)
{
    return instruction->control == CONTROL_BRANCH || instruction->control == CONTROL_JUMP;
}

/* A breakpoint inside an instruction, or in data, would break the program. So the bytes must decode
 * to their very end, and every jump among them must land on an instruction. */
static const char *check_piece(Cursor bytes)
{
    enum {
        STARTS = 1,
        IS_TARGET = 2
    };
    static const char unclear[] = "its machine code cannot be told from data";
    g_autofree uint8_t *marks = g_malloc0(bytes.size);
    while (cursor_remaining(&bytes)) {
        Instruction instruction;
        instruction_decode(bytes, &instruction);
        if (is_authenticated(bytes))
            return "it uses retaa or braa, which the kernel cannot probe";
        uint64_t target = bytes.position + instruction.distance;
        marks[bytes.position] |= STARTS;
        if (has_target(&instruction) && target < bytes.size)
            marks[target] |= IS_TARGET;
        if (instruction.control == CONTROL_INVALID || !cursor_take(&bytes, instruction.size))
            return unclear;
    }
    return memchr(marks, IS_TARGET, bytes.size) ? unclear : NULL;
}

static const char *add_piece(Search *search, Piece piece);

/* Adds the code at a jump's target, or leaves all as it was. */
// NOLINTNEXTLINE(misc-no-recursion): at most MAX_PIECES deep
static bool follow(Search *search, uint64_t target)
{
    Exits *exits = search->exits;
    if (target >= search->start && target <= search->entry)
        exits->traits |= FUNCTION_LOOPS_TO_ENTRY;
    if (is_in_pieces(search, target))
        return true;
    FrameEntry entry;
    if (exits->pieces->len == MAX_PIECES || !find_frame(search->code, target, &entry))
        return false;
    guint site_count = exits->sites->len, piece_count = exits->pieces->len;
    if (!add_piece(search, (Piece){entry.start, entry.end}))
        return true;
    g_array_set_size(exits->sites, site_count);
    g_array_set_size(exits->pieces, piece_count);
    return false;
}

// NOLINTNEXTLINE(misc-no-recursion)
static void add_jump(Search *search, uint64_t address, const Instruction *instruction)
{
    const Code *code = search->code;
    uint64_t target = address + instruction->distance;
    if (!is_in_pieces(search, target) && is_stub(code, target)) {
        /* A library calls its own functions through stubs, unless another file overrides them. */
        const char *name = plt_target(code->plt, target);
        uint64_t own = name ? symbol_table_address(code->symbols, name) : 0;
        if (own)
            follow(search, own);
    } else if (follow(search, target)) {
        return;
    }
    add_site(search, address, SITE_LEAVES);
}

// NOLINTNEXTLINE(misc-no-recursion)
static const char *add_piece(Search *search, Piece piece)
{
    ImageRange range;
    uint64_t size = piece.end - piece.start;
    if (size > MAX_PIECE_BYTES || !image_at(search->code->image, piece.start, &range) ||
        size > cursor_remaining(&range.bytes))
        return "its code is not in the file";
    Cursor bytes = cursor_slice(&range.bytes, size);
    const char *refusal = check_piece(bytes);
    if (refusal)
        return refusal;

    g_array_append_val(search->exits->pieces, piece);
    for (Instruction instruction; cursor_remaining(&bytes); cursor_take(&bytes, instruction.size)) {
        uint64_t address = piece.start + bytes.position;
        instruction_decode(bytes, &instruction);
        if (has_target(&instruction))
            add_jump(search, address, &instruction);
        else if (instruction.control == CONTROL_RETURN)
            add_site(search, address,
                     is_plain_return(bytes, &instruction) ? SITE_RETURN : SITE_LEAVES);
        else if (instruction.control == CONTROL_INDIRECT_JUMP && !is_table_jump(bytes) &&
                 may_be_frameless(search->code, address))
            add_site(search, address, SITE_LEAVES);
        else if (instruction.control == CONTROL_CALL && piece.start == search->start &&
                 is_hook(search->code, address + instruction.distance))
            search->exits->traits |= FUNCTION_CALLS_HOOKS;
        if (search->exits->sites->len > TRACE_MAX_SITES)
            return "it has more than 127 ways out";
    }
    return NULL;
}

/* Whether a call really starts at `address`, and a probe can go on the instruction after it. */
static bool can_land_after(const Code *code, uint64_t address)
{
    FrameEntry caller;
    ImageRange range;
    if (!find_frame(code, address, &caller) || address + CALL_BYTES >= caller.end ||
        caller.end - caller.start > MAX_PIECE_BYTES || !image_at(code->image, caller.start, &range))
        return false;
    Cursor bytes = cursor_slice(&range.bytes, caller.end - caller.start);
    if (range.bytes.failed || check_piece(bytes))
        return false;
    for (Instruction instruction; caller.start + bytes.position < address;
         cursor_take(&bytes, instruction.size))
        instruction_decode(bytes, &instruction);
    return caller.start + bytes.position == address && cursor_take(&bytes, CALL_BYTES) &&
           !is_passed_over(bytes);
}

static bool may_leave(const Exits *exits)
{
    for (guint i = 0; i < exits->sites->len; i++) {
        if (g_array_index(exits->sites, Site, i).roles & SITE_LEAVES)
            return true;
    }
    return false;
}

/* Finds the file's direct calls of the function, as far as there is room for their sites. */
static void add_landings(Search *search)
{
    ImageRange text;
    if (!image_section(search->code->image, ".text", &text))
        return;
    size_t size = cursor_remaining(&text.bytes);
    const uint8_t *bytes = cursor_take(&text.bytes, size);
    for (size_t i = 0; i + CALL_BYTES <= size; i += CALL_ALIGNMENT) {
        uint64_t address = text.address + i;
        if (looks_like_call(bytes + i, (int64_t)(search->start - address)) &&
            search->exits->sites->len < TRACE_MAX_SITES && can_land_after(search->code, address))
            add_site(search, address + CALL_BYTES, SITE_LANDING);
    }
}

static uint64_t find_entry(const Code *code, uint64_t start, uint64_t size)
{
    ImageRange range;
    if (!image_at(code->image, start, &range))
        return start;
    Cursor bytes = cursor_slice(&range.bytes, MIN(size + 3, cursor_remaining(&range.bytes)));
    for (Instruction instruction; is_passed_over(bytes); cursor_take(&bytes, instruction.size))
        instruction_decode(bytes, &instruction);
    return start + bytes.position;
}

static bool convert_to_offset(const Code *code, uint64_t *address)
{
    size_t count;
    const GElf_Phdr *segments = image_code_segments(code->image, &count);
    for (const GElf_Phdr *segment = segments; segment < segments + count; segment++) {
        if (*address - segment->p_vaddr <= segment->p_filesz) {
            *address += segment->p_offset - segment->p_vaddr;
            return true;
        }
    }
    return false;
}

const char *exits_find(const Code *code, uint64_t start, uint64_t size, Exits *exits)
{
    FrameEntry frame;
    if (!size && find_frame(code, start, &frame) && frame.start == start)
        size = frame.end - start;
    Search search = {code, start, find_entry(code, start, size), exits};
    if (search.entry >= start + size)
        return "its end is unknown";
    g_array_append_vals(exits->sites, &(Site){search.entry, SITE_ENTRY}, 1);
    const char *refusal = add_piece(&search, (Piece){start, start + size});
    if (!refusal && may_leave(exits))
        add_landings(&search);

    bool is_code = true;
    for (guint i = 0; i < exits->sites->len; i++)
        is_code &= convert_to_offset(code, &g_array_index(exits->sites, Site, i).offset);
    for (guint i = 0; i < exits->pieces->len; i++) {
        Piece *piece = &g_array_index(exits->pieces, Piece, i);
        is_code &= convert_to_offset(code, &piece->start) && convert_to_offset(code, &piece->end);
    }
    return refusal || is_code ? refusal : "its code is not in the file";
}
