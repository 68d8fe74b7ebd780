/* The instructions are those of DWARF 5, section 6.4.2. */
#include "unwind/cfi.h"

#include <dwarf.h>

#define MAX_REMEMBERED_ROWS 16

/* A row of the CFI table, in the columns that the unwinder follows. */
typedef struct {
    UnwindRule rule;
    int64_t plain_cfa_offset; /* the last one that was not part of an expression */
    bool has_bad_cfa;
    bool has_no_caller;       /* the return address is undefined */
    bool moves_stack_pointer; /* the caller's stack pointer is not the CFA, as in longjmp */
} Row;

typedef struct {
    const FrameEntry *entry;
    Canvas *canvas; /* NULL during the initial instructions */
    uint64_t location;
    Row row;
    Row initial;
    Row remembered[MAX_REMEMBERED_ROWS];
    size_t remembered_count;
} Machine;

static bool fits_32_bits(int64_t value)
{
    return value == (int32_t)value;
}

static UnwindRule reduce(const Machine *machine)
{
    const Row *row = &machine->row;
    if (row->has_no_caller)
        return (UnwindRule){.kind = RULE_OUTERMOST};
    if (row->has_bad_cfa || row->moves_stack_pointer)
        return (UnwindRule){.kind = RULE_UNSUPPORTED};

    UnwindRule rule = row->rule;
    if (rule.place[SAVED_RETURN] == PLACE_UNCHANGED) {
        if (machine->entry->return_register >= ARCH_REGISTER_COUNT)
            return (UnwindRule){.kind = RULE_UNSUPPORTED};
        rule.place[SAVED_RETURN] = PLACE_REGISTER;
        rule.where[SAVED_RETURN] = (int32_t)machine->entry->return_register;
    }
    return rule;
}

/* On arm64, glibc's lazy binder saves its return address above its CFA, which leaves out the 16
 * bytes that the PLT pushed. Its CFI mentions that slot only after a first landing pad. */
static void paint_binder(const Machine *machine, UnwindRule rule, uint64_t end)
{
    rule_raise_cfa(&rule, 16);
    if (rule.cfa_offset == 0)
        rule = rule_at_entry();
    bool follows_pad = machine->location == machine->entry->start + 4;
    canvas_paint(machine->canvas, machine->location - (follows_pad ? 4 : 0), end, &rule);
}

static void advance(Machine *machine, uint64_t distance)
{
    uint64_t next = machine->location + MIN(distance, machine->entry->end - machine->location);
    if (machine->canvas) {
        UnwindRule rule = reduce(machine);
        if (ARCH_HAS_LINK_REGISTER && rule.kind == RULE_CFA &&
            rule.cfa_register == ARCH_STACK_POINTER && rule.place[SAVED_RETURN] == PLACE_AT_CFA &&
            rule.where[SAVED_RETURN] == 8)
            paint_binder(machine, rule, next);
        else
            canvas_paint(machine->canvas, machine->location, next, &rule);
    }
    machine->location = next;
}

static int saved_index(const Machine *machine, uint64_t column)
{
    if (column == machine->entry->return_register)
        return SAVED_RETURN;
    if (column == ARCH_FRAME_POINTER)
        return SAVED_FRAME_POINTER;
    return column == ARCH_EXTRA_REGISTER ? SAVED_EXTRA : -1;
}

static void set_place(Machine *machine, uint64_t column, UnwindPlace place, int64_t where)
{
    if (column == ARCH_STACK_POINTER)
        machine->row.moves_stack_pointer = place != PLACE_UNCHANGED;
    int saved = saved_index(machine, column);
    if (saved < 0)
        return;
    if (!fits_32_bits(where) || (place == PLACE_REGISTER && (uint64_t)where >= ARCH_REGISTER_COUNT))
        place = PLACE_LOST;
    machine->row.rule.place[saved] = place;
    machine->row.rule.where[saved] = place == PLACE_LOST ? 0 : (int32_t)where;
    if (saved == SAVED_RETURN)
        machine->row.has_no_caller = false;
}

static void restore(Machine *machine, uint64_t column)
{
    int saved = saved_index(machine, column);
    const UnwindRule *initial = &machine->initial.rule;
    if (saved < 0)
        set_place(machine, column, PLACE_UNCHANGED, 0);
    else
        set_place(machine, column, initial->place[saved], initial->where[saved]);
}

static void set_cfa(Row *row, UnwindRuleKind kind, uint64_t base, int64_t offset, int64_t addend)
{
    row->has_bad_cfa =
        base >= ARCH_REGISTER_COUNT || !fits_32_bits(offset) || addend != (int16_t)addend;
    row->rule.kind = kind;
    row->rule.cfa_register = MIN(base, UINT8_MAX);
    row->rule.cfa_offset = (int32_t)offset;
    row->rule.cfa_addend = (int16_t)addend;
}

/* "DW_OP_bregN offset", with which every expression that we can follow begins. */
static bool read_register_offset(Cursor *expression, uint64_t *base, int64_t *offset)
{
    *base = (uint64_t)cursor_u8(expression) - DW_OP_breg0;
    *offset = cursor_sleb128(expression);
    return *base < ARCH_REGISTER_COUNT && !expression->failed;
}

/* GNU ld describes an x86-64 PLT as CFA = rsp + 8 + (((rip & 15) >= N) << 3). Gives N, or -1. */
static int read_plt_threshold(Cursor rest)
{
    static const uint8_t before[] = {DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and};
    static const uint8_t after[] = {DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus};
    const uint8_t *bytes = cursor_take(&rest, sizeof before + 1 + sizeof after);
    if (!bytes || cursor_remaining(&rest) || memcmp(bytes, before, sizeof before) != 0 ||
        memcmp(bytes + sizeof before + 1, after, sizeof after) != 0)
        return -1;
    int threshold = bytes[sizeof before] - DW_OP_lit0;
    return threshold < 16 ? threshold : -1;
}

static void set_cfa_expression(Row *row, Cursor expression)
{
    uint64_t base;
    int64_t offset;
    row->has_bad_cfa = true;
    row->rule.kind = RULE_UNSUPPORTED;
    if (!read_register_offset(&expression, &base, &offset))
        return;

    int threshold = read_plt_threshold(expression);
    if (threshold >= 0) {
        set_cfa(row, RULE_PLT, base, offset, threshold);
    } else if (!cursor_remaining(&expression)) {
        set_cfa(row, RULE_CFA, base, offset, 0);
    } else if (cursor_u8(&expression) == DW_OP_deref) {
        /* A realigned stack: gcc keeps the CFA in the frame, OpenSSL the old stack pointer. */
        bool has_addend = cursor_remaining(&expression) > 0;
        if (has_addend && cursor_u8(&expression) != DW_OP_plus_uconst)
            return;
        int64_t addend = has_addend ? (int64_t)cursor_uleb128(&expression) : 0;
        if (!cursor_remaining(&expression) && !expression.failed)
            set_cfa(row, RULE_CFA_INDIRECT, base, offset, addend);
    }
}

static void set_place_expression(Machine *machine, uint64_t column, Cursor expression)
{
    uint64_t base;
    int64_t offset;
    bool is_simple = read_register_offset(&expression, &base, &offset) &&
                     base == ARCH_FRAME_POINTER && !cursor_remaining(&expression);
    set_place(machine, column, is_simple ? PLACE_AT_FRAME_POINTER : PLACE_LOST, offset);
}

static Cursor read_block(Cursor *program)
{
    return cursor_slice(program, cursor_uleb128(program));
}

static int64_t read_factored(const Machine *machine, Cursor *program, bool is_signed)
{
    return (int64_t)(cursor_leb128(program, is_signed) * (uint64_t)machine->entry->data_alignment);
}

static bool run_register_instruction(Machine *machine, uint8_t opcode, Cursor *program)
{
    uint64_t column = cursor_uleb128(program);
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        set_place(machine, column, PLACE_AT_CFA,
                  read_factored(machine, program, opcode == DW_CFA_offset_extended_sf));
        return true;
    case DW_CFA_restore_extended:
        restore(machine, column);
        return true;
    case DW_CFA_undefined:
        set_place(machine, column, PLACE_LOST, 0);
        machine->row.has_no_caller |= column == machine->entry->return_register;
        return true;
    case DW_CFA_same_value:
        set_place(machine, column, PLACE_UNCHANGED, 0);
        return true;
    case DW_CFA_register:
        set_place(machine, column, PLACE_REGISTER, (int64_t)cursor_uleb128(program));
        return true;
    case DW_CFA_expression:
        set_place_expression(machine, column, read_block(program));
        return true;
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf: {
        bool is_cfa = read_factored(machine, program, opcode == DW_CFA_val_offset_sf) == 0;
        set_place(machine, column,
                  column == ARCH_STACK_POINTER && is_cfa ? PLACE_UNCHANGED : PLACE_LOST, 0);
        return true;
    }
    case DW_CFA_val_expression:
        read_block(program);
        set_place(machine, column, PLACE_LOST, 0);
        return true;
    default:
        return false;
    }
}

static void run_cfa_instruction(Machine *machine, uint8_t opcode, Cursor *program)
{
    Row *row = &machine->row;
    bool sets_offset_only = opcode == DW_CFA_def_cfa_offset || opcode == DW_CFA_def_cfa_offset_sf;
    bool keeps_expression = sets_offset_only && row->rule.kind != RULE_CFA;
    uint64_t base = sets_offset_only ? row->rule.cfa_register : cursor_uleb128(program);

    int64_t offset = row->plain_cfa_offset;
    if (opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf)
        offset = read_factored(machine, program, true);
    else if (opcode != DW_CFA_def_cfa_register)
        offset = (int64_t)cursor_uleb128(program);
    row->plain_cfa_offset = offset;
    if (!keeps_expression)
        set_cfa(row, RULE_CFA, base, offset, 0);
}

static bool run_extended_instruction(Machine *machine, uint8_t opcode, Cursor *program)
{
    uint64_t unit = machine->entry->code_alignment;
    switch (opcode) {
    case DW_CFA_nop:
    case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped, signed or not */
        return true;
    case DW_CFA_GNU_args_size:
        cursor_uleb128(program);
        return true;
    case DW_CFA_advance_loc1:
        advance(machine, cursor_u8(program) * unit);
        return true;
    case DW_CFA_advance_loc2:
        advance(machine, cursor_u16(program) * unit);
        return true;
    case DW_CFA_advance_loc4:
        advance(machine, cursor_u32(program) * unit);
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED_ROWS)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (machine->remembered_count == 0)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        run_cfa_instruction(machine, opcode, program);
        return true;
    case DW_CFA_def_cfa_expression:
        set_cfa_expression(&machine->row, read_block(program));
        return true;
    default:
        return run_register_instruction(machine, opcode, program);
    }
}

static bool run(Machine *machine, Cursor program)
{
    while (cursor_remaining(&program)) {
        uint8_t opcode = cursor_u8(&program);
        uint8_t operand = opcode & 0x3f;
        if (opcode >= DW_CFA_restore)
            restore(machine, operand);
        else if (opcode >= DW_CFA_offset)
            set_place(machine, operand, PLACE_AT_CFA, read_factored(machine, &program, false));
        else if (opcode >= DW_CFA_advance_loc)
            advance(machine, operand * machine->entry->code_alignment);
        else if (!run_extended_instruction(machine, opcode, &program))
            return false;
    }
    return !program.failed;
}

void cfi_paint(Canvas *canvas, const FrameEntry *entry)
{
    Machine machine = {.entry = entry, .location = entry->start, .row.has_bad_cfa = true};
    bool is_valid = run(&machine, entry->initial_instructions);
    machine.initial = machine.row;
    machine.location = entry->start;
    machine.canvas = canvas;
    if (!is_valid || !run(&machine, entry->instructions))
        machine.row = (Row){.has_bad_cfa = true};
    advance(&machine, entry->end - machine.location);
}
