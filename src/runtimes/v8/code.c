/* Bytecode and compiled code are kept alike: a Head, its rows, and its inlined calls. */
#include "runtimes/v8/code.h"

#include "runtimes/v8/function.h"
#include "runtimes/v8/keep.h"
#include "runtimes/v8/maglev.h"

#define INLINING_BYTES 16

typedef struct {
    ScriptFrame function;
    uint64_t row_count;
    uint64_t inlining_count;
    /* Code that is given up while it runs returns to one of its exits, which have no positions. */
    uint64_t first_exit;
} Head;

/* Each is a source position and the index of a literal, or -1 for the outermost function. */
static void read_inlinings(ScriptWalk *walk, uint64_t data, const Head *head, GArray *inlinings)
{
    const V8Layout *layout = V8_LAYOUT(walk);

    g_autoptr(GBytes) bytes =
        v8_read_bytes(walk, v8_element(walk, data, layout->data_inlinings), V8_ARRAY_DATA);
    Cursor all = cursor_over_bytes(bytes);
    while (cursor_remaining(&all) && inlinings->len < V8_MAX_INLINED) {
        Cursor one = cursor_slice(&all, INLINING_BYTES);
        V8Inlining inlining = {v8_unpack_place(cursor_u64(&one)), head->function};
        int32_t literal = (int32_t)cursor_u32(&one);
        if (literal >= 0)
            inlining.function = v8_function_key(walk, v8_inlined_function(walk, data, literal));
        g_array_append_val(inlinings, inlining);
    }
}

static GBytes *read_positions(ScriptWalk *walk, const V8Facts *facts, const ScriptFrame *frame,
                              uint64_t shared)
{
    Head head = {.function = v8_function_key(walk, shared), .first_exit = UINT64_MAX};
    g_autoptr(GArray) inlinings = g_array_new(FALSE, FALSE, sizeof(V8Inlining));
    g_autoptr(GArray) rows =
        frame->kind == V8_BASELINE
            ? v8_read_baseline_positions(walk, facts, frame->object)
            : v8_read_positions(walk, v8_table(walk, frame->object, frame->kind));
    if (frame->kind == V8_OPTIMISED) {
        uint64_t data = v8_field(walk, frame->object, V8_LAYOUT(walk)->code_data);
        read_inlinings(walk, data, &head, inlinings);
        head.first_exit =
            v8_element(walk, data, V8_LAYOUT(walk)->data_inlinings + 1) >> V8_SMALL_INTEGER_SHIFT;
        if (rows->len == 0 && V8_LAYOUT(walk)->needs_translations) {
            v8_read_maglev(walk, frame->object, &head.function, rows, inlinings);
            head.first_exit = UINT64_MAX;
        }
    }
    head.row_count = rows->len;
    head.inlining_count = inlinings->len;
    GByteArray *code = g_byte_array_append(g_byte_array_new(), (const uint8_t *)&head, sizeof head);
    g_byte_array_append(code, (const uint8_t *)rows->data, rows->len * sizeof(V8Row));
    g_byte_array_append(code, (const uint8_t *)inlinings->data,
                        inlinings->len * sizeof(V8Inlining));
    return g_byte_array_free_to_bytes(code);
}

GBytes *v8_read_code(const RuntimeInstance *instance, ScriptMemory *memory,
                     const ScriptFrame *frame)
{
    ScriptWalk walk = {.process = instance->process, .memory = memory};
    if (frame->kind == V8_SOURCE)
        return v8_read_source(&walk, frame);
    uint64_t shared = frame->fingerprint >> V8_FINGERPRINT_HASH_BITS;
    uint64_t script = v8_script(&walk, shared);
    uint64_t table = v8_table(&walk, frame->object, frame->kind);
    if (!script || v8_fingerprint(&walk, table, shared, script) != frame->fingerprint)
        return NULL;
    if (frame->kind == V8_FUNCTION)
        return v8_read_function(&walk, shared);
    return read_positions(&walk, (const V8Facts *)instance->facts->data, frame, shared);
}

static void add_function(ScriptNamer *namer, const ScriptFrame *function, int64_t position)
{
    FrameName name = v8_name_function(namer, function, position);
    namer->add(namer, &name);
}

void v8_name_frame(G_GNUC_UNUSED const RuntimeInstance *instance,
                   G_GNUC_UNUSED ScriptMemory *memory, Cursor code, const ScriptFrame *frame,
                   ScriptNamer *namer)
{
    if (frame->kind == V8_FUNCTION) {
        add_function(namer, frame, V8_NO_POSITION);
        return;
    }
    const Head *head = cursor_take(&code, sizeof *head);
    if (!head)
        return;
    const V8Row *rows = cursor_take(&code, head->row_count * sizeof *rows);
    const V8Inlining *inlinings = cursor_take(&code, head->inlining_count * sizeof *inlinings);
    if (code.failed)
        return;
    /* The memory that names them comes only with the code's first frame. */
    for (size_t i = 0; i < head->inlining_count; i++)
        v8_name_function(namer, &inlinings[i].function, V8_NO_POSITION);

    int64_t offset = (int32_t)frame->position;
    if (frame->kind == V8_OPTIMISED)
        offset = frame->position & ~V8_POSITION_IS_CALLER;
    /* A return address is given less 1. */
    bool is_known = head->row_count && (uint64_t)(offset + 1) < head->first_exit;
    V8Place place = is_known ? v8_find_place(rows, head->row_count, offset) : V8_NOWHERE;
    if (!is_known && head->inlining_count && frame->position & V8_POSITION_IS_CALLER)
        namer->add(namer, &(FrameName){0});
    for (size_t i = 0; i < head->inlining_count && (size_t)place.inlining < head->inlining_count;
         i++) {
        add_function(namer, &inlinings[place.inlining].function, place.position);
        place = inlinings[place.inlining].call;
    }
    add_function(namer, &head->function, place.position);
}
