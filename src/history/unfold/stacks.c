/* A digest's inlined functions are frames of their own, whereas a recording's frame holds a
 * function with all that was inlined into it. */
#include "history/unfold/unfolding.h"

#include "model/script.h"

/* A function, or one that was inlined into the place `outer`. Its position is its frame's offset.
 */
typedef struct {
    const DigestFrame *function;
    uint32_t outer; /* a position plus one, or 0 */
    Frame frame;
} Place;

struct UnfoldedStacks {
    StoreWriter *writer;
    GArray *places;
    PairTable place_numbers; /* by `outer` and `function` */
    PairTable stack_ids;
    PairTable binary_numbers; /* by kind and path */
    GPtrArray *binaries;
    GArray *frames; /* of the stack at hand */
};

UnfoldedStacks *unfolded_stacks_new(StoreWriter *writer)
{
    UnfoldedStacks *stacks = g_new(UnfoldedStacks, 1);
    *stacks =
        (UnfoldedStacks){writer, g_array_new(FALSE, FALSE, sizeof(Place)),
                         .binaries = g_ptr_array_new_with_free_func((GDestroyNotify)binary_unref),
                         .frames = g_array_new(FALSE, FALSE, sizeof(Frame))};
    return stacks;
}

void unfolded_stacks_free(UnfoldedStacks *stacks)
{
    g_array_unref(stacks->places);
    pair_table_clear(&stacks->place_numbers);
    pair_table_clear(&stacks->stack_ids);
    pair_table_clear(&stacks->binary_numbers);
    g_ptr_array_unref(stacks->binaries);
    g_array_unref(stacks->frames);
    g_free(stacks);
}

static Binary *find_binary(UnfoldedStacks *stacks, const DigestFrame *function)
{
    uint32_t *number =
        pair_table_claim(&stacks->binary_numbers, function->kind, (uintptr_t)function->binary);
    if (!*number) {
        Language language = language_of_path(function->binary);
        BinaryKind kind = function->kind < BINARY_SCRIPT ? function->kind : BINARY_UNKNOWN;
        g_ptr_array_add(stacks->binaries,
                        function->kind == BINARY_SCRIPT && language != LANGUAGE_COUNT
                            ? script_binary_new(language)
                            : binary_new(kind, function->binary, -1, NULL));
        *number = stacks->binaries->len;
    }
    return stacks->binaries->pdata[*number - 1];
}

static FrameName name_of(const DigestFrame *function)
{
    return (FrameName){.function = *function->function ? function->function : NULL,
                       .file = *function->file ? function->file : NULL};
}

static uint32_t find_place(UnfoldedStacks *stacks, uint32_t outer, const DigestFrame *function)
{
    uint32_t *number = pair_table_claim(&stacks->place_numbers, outer, (uintptr_t)function);
    if (!*number) {
        Place place = {function, outer, {find_binary(stacks, function), stacks->places->len}};
        FrameName name = name_of(function);
        if (place.frame.binary->kind == BINARY_SCRIPT)
            place.frame = script_frame(place.frame.binary, &name);
        *number = g_array_append_val(stacks->places, place)->len;
    }
    return *number;
}

static const Place *place_at(const UnfoldedStacks *stacks, uint32_t number)
{
    return &g_array_index(stacks->places, Place, number - 1);
}

uint32_t unfolded_stack_id(UnfoldedStacks *stacks, const DigestStack *stack)
{
    uint32_t *id = pair_table_claim(&stacks->stack_ids, 0, (uintptr_t)stack);
    if (*id)
        return *id;
    Frame *end = (Frame *)g_array_set_size(stacks->frames, stack->frame_count + 1)->data +
                 stack->frame_count;
    Frame *innermost = end;
    uint32_t place = 0, name_count = 0;
    for (size_t i = stack->frame_count; i-- > 0;) {
        const DigestFrame *function = stack->frames[i];
        bool joins = place && function->is_inlined && function->kind != BINARY_SCRIPT &&
                     function->binary == stack->frames[i + 1]->binary &&
                     name_count < RECORDING_MAX_NAMES_PER_FRAME;
        place = find_place(stacks, joins ? place : 0, function);
        name_count = joins ? name_count + 1 : 1;
        innermost -= !joins;
        *innermost = place_at(stacks, place)->frame;
    }
    return *id = store_writer_stack_id(stacks->writer,
                                       &(Stack){innermost, end - innermost, stack->end});
}

static void name_frame(const UnfoldedStacks *stacks, const StoredFrame *stored)
{
    const Binary *binary = stored->frame.binary;
    FrameName names[RECORDING_MAX_NAMES_PER_FRAME];
    FrameNaming naming = {.names = names};
    for (uint32_t number = stored->frame.offset + 1; number;) {
        const Place *place = place_at(stacks, number);
        FrameName name = name_of(place->function);
        /* Readers would make a name of the offset, which here is no address. */
        if (!name.function && binary->kind == BINARY_ELF)
            name.function =
                strrchr(binary->path, '/') ? strrchr(binary->path, '/') + 1 : binary->path;
        if (name.function)
            names[naming.name_count++] = name;
        naming.level = MIN(place->function->level, NAMING_SOURCE);
        number = place->outer;
    }
    if (naming.name_count)
        store_writer_name_frame(stacks->writer, stored->id, &naming);
}

void unfolded_stacks_seal(UnfoldedStacks *stacks, int64_t end_ns)
{
    g_autoptr(GArray) frames = store_writer_seal(stacks->writer, end_ns);
    FOR_EACH_ROW (StoredFrame, stored, frames) {
        if (stored->frame.binary->kind != BINARY_SCRIPT)
            name_frame(stacks, stored);
    }
}
