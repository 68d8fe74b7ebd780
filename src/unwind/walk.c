/* Nothing says whether a call returns, or where an indirect jump leads. So the code after each is a
 * guess of its own, a sequel, which is taken back alone if it fails. */
#include "unwind/walk.h"

#define STEPS_PER_BYTE 4
#define MIN_STEPS 1024
#define MAX_NESTED_SEQUELS 1024

typedef struct {
    uint32_t layout : 23; /* an index, or 0 where no walk has been */
    uint32_t size : 4;
    uint32_t control : 4;
    uint32_t is_kept : 1;
} Cell;

typedef struct {
    uint32_t position;
    Cell before;
} Change;

typedef struct {
    uint32_t position;
    uint32_t layout;
    bool follows_jump;
    bool repeats_call; /* it follows a call, and starts with the same one */
} Path;

struct Walker {
    const Gap *gap;
    Cell *cells;
    GArray *layouts;
    guint kept_layout_count;
    Change *changes; /* since the last verdict; a step makes at most one */
    size_t change_count;
    GArray *branches;    /* Path: still to be followed */
    GArray *sequels;     /* Path */
    GHashTable *refuted; /* sequels, by position and stack pointer */
    /* The lowest layout that the current sequel has merged with. Each sequel starts with a new one,
     * so a lower number means that it leads back into the code before it. */
    uint32_t oldest_merge;
    size_t steps_left;
};

Walker *walker_new(const Gap *gap)
{
    Walker *walker = g_new0(Walker, 1);
    walker->gap = gap;
    walker->steps_left = MIN_STEPS + STEPS_PER_BYTE * gap->code.bytes.size;
    walker->cells = g_new0(Cell, gap->code.bytes.size);
    walker->layouts = g_array_set_size(g_array_new(FALSE, FALSE, sizeof(Layout)), 1);
    walker->kept_layout_count = 1;
    walker->changes = g_new(Change, walker->steps_left);
    walker->branches = g_array_new(FALSE, FALSE, sizeof(Path));
    walker->sequels = g_array_new(FALSE, FALSE, sizeof(Path));
    walker->refuted = g_hash_table_new(NULL, NULL);
    return walker;
}

void walker_free(Walker *walker)
{
    g_hash_table_unref(walker->refuted);
    g_array_unref(walker->sequels);
    g_array_unref(walker->branches);
    g_free(walker->changes);
    g_array_unref(walker->layouts);
    g_free(walker->cells);
    g_free(walker);
}

static const Layout *layout_at(const Walker *walker, uint32_t index)
{
    return &g_array_index(walker->layouts, Layout, index);
}

/* Returns the index of `layout`, which is `likely` unless the two differ. */
static uint32_t intern(Walker *walker, const Layout *layout, uint32_t likely)
{
    if (likely && memcmp(layout, layout_at(walker, likely), sizeof *layout) == 0)
        return likely;
    g_array_append_vals(walker->layouts, layout, 1);
    return walker->layouts->len - 1;
}

static void undo(Walker *walker, size_t change_count)
{
    while (walker->change_count > change_count) {
        const Change *change = &walker->changes[--walker->change_count];
        walker->cells[change->position] = change->before;
    }
}

static uint64_t target_of(const Walker *walker, Path path, const Instruction *instruction)
{
    return walker->gap->code.address + path.position + instruction->distance;
}

static bool is_repeated(const Walker *walker, uint32_t position, const Instruction *call)
{
    Instruction next;
    gap_decode(walker->gap, position + call->size, &next);
    return next.control == CONTROL_CALL && next.distance + call->size == call->distance;
}

/* Assembly calls its own subroutines without a frame. Any other call that seems to have none shows
 * that the guess began in the middle of a function. */
static unsigned pass_call(Walker *walker, Path path, const Instruction *instruction)
{
    Layout layout = *layout_at(walker, path.layout);
    bool is_allowed = layout_can_call(&layout);
    if (!ARCH_HAS_LINK_REGISTER && layout_can_return(&layout, ARCH_LINK_REGISTER) &&
        (instruction->control != CONTROL_CALL ||
         !gap_is_subroutine(walker->gap, target_of(walker, path, instruction))))
        return MET_CONTRADICTION;
    if (!layout_apply_call(&layout))
        return MET_CONTRADICTION;

    Path sequel = {.position = path.position + instruction->size,
                   .layout = intern(walker, &layout, path.layout),
                   .repeats_call = is_repeated(walker, path.position, instruction)};
    g_array_append_val(walker->sequels, sequel);
    return is_allowed ? MET_CALL : MET_ODD_CALL;
}

static unsigned pass_jump(Walker *walker, Path path, const Instruction *instruction)
{
    uint64_t target = target_of(walker, path, instruction);
    if (target - walker->gap->code.address < walker->gap->code.bytes.size) {
        path.position += instruction->distance;
        g_array_append_val(walker->branches, path);
        return 0;
    }
    if (!layout_can_return(layout_at(walker, path.layout), ARCH_LINK_REGISTER))
        return 0;
    return gap_is_tail_call(walker->gap, target) ? MET_RETURN : MET_BARE_JUMP;
}

static unsigned pass_control(Walker *walker, Path path, const Instruction *instruction)
{
    switch (instruction->control) {
    case CONTROL_BRANCH:
    case CONTROL_JUMP:
        return pass_jump(walker, path, instruction);
    case CONTROL_CALL:
    case CONTROL_INDIRECT_CALL:
        return pass_call(walker, path, instruction);
    case CONTROL_INDIRECT_JUMP:
        path.position = gap_skip_padding(walker->gap, path.position + instruction->size);
        path.follows_jump = true;
        g_array_append_val(walker->sequels, path);
        return layout_can_return(layout_at(walker, path.layout), ARCH_LINK_REGISTER) ? MET_BARE_JUMP
                                                                                     : 0;
    case CONTROL_RETURN:
        return layout_can_return(layout_at(walker, path.layout), instruction->return_register)
                   ? MET_RETURN
                   : MET_CONTRADICTION;
    case CONTROL_INVALID:
        return MET_CONTRADICTION;
    default:
        return 0;
    }
}

/* Follows code in a straight line, until it ends or a merge leaves nothing to learn. */
static unsigned follow(Walker *walker, Path path)
{
    unsigned met = 0;
    while (path.position < walker->gap->code.bytes.size) {
        if (walker->steps_left == 0)
            return MET_CONTRADICTION;
        walker->steps_left--;
        Cell *cell = &walker->cells[path.position];
        if (cell->layout) {
            Layout merged = *layout_at(walker, cell->layout);
            if (!layout_merge(&merged, layout_at(walker, path.layout)))
                return MET_CONTRADICTION;
            met |= cell->is_kept ? MET_RETURN : 0;
            walker->oldest_merge = MIN(walker->oldest_merge, cell->layout);
            path.layout = intern(walker, &merged, cell->layout);
            if (path.layout == cell->layout)
                break;
        }

        Instruction instruction;
        gap_decode(walker->gap, path.position, &instruction);
        walker->changes[walker->change_count++] = (Change){path.position, *cell};
        *cell = (Cell){path.layout, instruction.size, instruction.control, cell->is_kept};
        met |= pass_control(walker, path, &instruction);
        if (instruction.control > CONTROL_BRANCH)
            break;

        if (instruction.effect_count || instruction.overwritten) {
            Layout layout = *layout_at(walker, path.layout);
            LayoutValue top = layout.registers[ARCH_STACK_POINTER];
            if (!layout_apply(&layout, &instruction))
                return MET_CONTRADICTION;
            met |= layout.registers[ARCH_STACK_POINTER] != top ? MET_STACK_MOVE : 0;
            met |= layout_has_record(&layout) ? MET_RECORD : 0;
            path.layout = intern(walker, &layout, path.layout);
        }
        path.position += instruction.size;
    }
    return met;
}

static unsigned explore(Walker *walker, Path path, int nesting);

/* A sequel that leads nowhere, such as a call of exit(), must at least not look like the start of
 * the next function. */
static bool is_credible(const Walker *walker, Path sequel, unsigned met)
{
    if (met & MET_CONTRADICTION)
        return false;
    if (met & MET_RETURN || walker->oldest_merge < sequel.layout)
        return true;
    return !sequel.follows_jump && !sequel.repeats_call &&
           (met & (MET_CALL | MET_STACK_MOVE)) == MET_CALL &&
           gap_skip_padding(walker->gap, sequel.position) == sequel.position;
}

/* Returns what the sequel proves about the code before it. */
static unsigned try_sequel(Walker *walker, Path sequel, int nesting)
{
    Layout layout = *layout_at(walker, sequel.layout);
    void *key = GSIZE_TO_POINTER((gsize)layout.registers[ARCH_STACK_POINTER] << 32 |
                                 (sequel.position * 2 + sequel.follows_jump));
    if (nesting == MAX_NESTED_SEQUELS || g_hash_table_contains(walker->refuted, key))
        return 0;

    /* The next function may come after a tail call. The sweep finds it, or the cases, later. */
    bool may_be_tail_call = sequel.follows_jump && layout_can_return(&layout, ARCH_LINK_REGISTER);
    size_t change_count = walker->change_count;
    uint32_t oldest_merge = walker->oldest_merge;
    walker->oldest_merge = sequel.layout = intern(walker, &layout, 0);
    unsigned met = explore(walker, sequel, may_be_tail_call ? -1 : nesting + 1);
    /* To take down exactly this frame before a jump is as good as to return. */
    if (met & MET_BARE_JUMP && met & MET_STACK_MOVE && layout_can_call(&layout))
        met |= MET_RETURN;
    if (!may_be_tail_call && is_credible(walker, sequel, met)) {
        walker->oldest_merge = MIN(walker->oldest_merge, oldest_merge);
        return met & (MET_RETURN | MET_TABLE);
    }
    walker->oldest_merge = oldest_merge;
    undo(walker, change_count);
    if (may_be_tail_call)
        return (met & (MET_RETURN | MET_CONTRADICTION)) == MET_RETURN ? MET_TABLE : 0;
    g_hash_table_add(walker->refuted, key);
    return 0;
}

/* A negative `nesting` leaves the sequels alone. */
static unsigned explore(Walker *walker, Path path, int nesting)
{
    guint first_sequel = walker->sequels->len;
    unsigned met = follow(walker, path);
    for (guint i = 0; i < walker->branches->len && !(met & MET_CONTRADICTION); i++)
        met |= follow(walker, g_array_index(walker->branches, Path, i));
    g_array_set_size(walker->branches, 0);

    for (guint i = first_sequel; i < walker->sequels->len; i++) {
        if (nesting >= 0 && !(met & MET_CONTRADICTION))
            met |= try_sequel(walker, g_array_index(walker->sequels, Path, i), nesting);
    }
    g_array_set_size(walker->sequels, first_sequel);
    return met;
}

unsigned walker_walk(Walker *walker, uint32_t position, const Layout *guess)
{
    return explore(walker, (Path){.position = position, .layout = intern(walker, guess, 0)}, 0);
}

void walker_keep(Walker *walker)
{
    while (walker->change_count)
        walker->cells[walker->changes[--walker->change_count].position].is_kept = true;
    walker->kept_layout_count = walker->layouts->len;
}

void walker_take_back(Walker *walker)
{
    undo(walker, 0);
    g_array_set_size(walker->layouts, walker->kept_layout_count);
}

const Layout *walker_layout(const Walker *walker, uint32_t position)
{
    uint32_t index = walker->cells[position].layout;
    return index ? layout_at(walker, index) : NULL;
}

uint8_t walker_size(const Walker *walker, uint32_t position)
{
    return walker->cells[position].size;
}

Control walker_control(const Walker *walker, uint32_t position)
{
    return walker->cells[position].control;
}
