#include "runtimes/v8/binary.h"

#include "elf/v8_builtins.h"

#define METADATA_PREFIX "v8dbg_"
#define VERSION_SUFFIX "-node."
#define MAX_VERSION_BYTES 24

/* What the metadata of a version does not tell. */
typedef struct {
    unsigned node;
    unsigned major;
    unsigned minor;
    V8Layout layout;
} Version;

#define SINCE_12 .bytecode_positions = 24, .stream_code = 8, .code_data = 8, .code_positions = 16
static const Version versions[] = {
    {18,
     10,
     2,
     {.bytecode_positions = 32,
      .code_data = 16,
      .code_positions = 24,
      .data_inlined_count = 1,
      .data_literals = 2,
      .data_shared = 6,
      .data_inlinings = 7,
      .position_flag_bits = 1}},
    {20,
     11,
     3,
     {.bytecode_positions = 32,
      .stream_code = 8,
      .code_flags = 48,
      .code_size = 56,
      .code_data = 16,
      .code_positions = 24,
      .position_flag_bits = 1}},
    {22, 12, 4, {SINCE_12, .position_flag_bits = 1}},
    {24,
     13,
     6,
     {SINCE_12, .needs_translations = true, .saves_fast_calls = true, .position_flag_bits = 1}},
    {25, 14, 1, {SINCE_12, .saves_fast_calls = true, .position_flag_bits = 2}},
    {26, 14, 6, {SINCE_12, .saves_fast_calls = true, .position_flag_bits = 2}},
};

/* By how their symbols start, since those end with a type that changes. */
#define FIELD(prefix, name)                                                                        \
    {                                                                                              \
        prefix, offsetof(V8Layout, name)                                                           \
    }
static const struct {
    const char *prefix;
    size_t offset;
} fields[] = {
    FIELD("class_JSFunction__shared__", function_shared),
    FIELD("class_SharedFunctionInfo__name_or_scope_info__", shared_name),
    FIELD("class_SharedFunctionInfo__script_", shared_script),
    FIELD("scopeinfo_idx_first_vars", scope_first_local),
    FIELD("class_BytecodeArray__data__", bytecode_data),
    FIELD("InterpreterBytecodeArrayRegister", bytecode_register),
    FIELD("InterpreterBytecodeOffsetRegister", bytecode_offset_register),
    FIELD("class_Code__instruction_start__uintptr_t", stream_instructions),
    FIELD("class_InstructionStream__instruction_start__", stream_instructions),
    FIELD("class_Code__flags__", code_flags),
    FIELD("class_Code__instruction_size__", code_size),
    FIELD("CodeKindBaseline", baseline_kind),
    FIELD("DeoptimizationDataInlinedFunctionCountIndex", data_inlined_count),
    FIELD("DeoptimizationDataLiteralArrayIndex", data_literals),
    FIELD("DeoptimizationDataInliningPositionsIndex", data_inlinings),
    FIELD("type_SharedFunctionInfo__", shared_type),
    FIELD("type_Script__", script_type),
    FIELD("type_DebugInfo__", debug_info_type),
    FIELD("type_ScopeInfo__", scope_type),
    FIELD("type_BytecodeArray__", bytecode_type),
    /* The rest are not in every version. */
    FIELD("DeoptimizationDataSharedFunctionInfoIndex", data_shared),
    FIELD("DeoptimizationDataWrappedSharedFunctionInfoIndex", data_wrapped_shared),
};
#define OPTIONAL_FIELDS 2

typedef struct {
    const Inspected *binary;
    V8Layout *layout;
    uint32_t reference_bytes;
} Reading;

static uint16_t *field_in(V8Layout *layout, size_t index)
{
    return G_STRUCT_MEMBER_P(layout, fields[index].offset);
}

static bool read_symbol(void *data, const InspectedSymbol *symbol)
{
    Reading *reading = data;
    const char *name = symbol->name + strlen(METADATA_PREFIX);
    Cursor bytes = inspected_bytes(reading->binary, symbol->address);
    uint32_t value = cursor_u32(&bytes);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (g_str_has_prefix(name, fields[i].prefix))
            *field_in(reading->layout, i) = value;
    }
    if (g_str_has_prefix(name,
                         reading->layout->stream_code ? "type_InstructionStream__" : "type_Code__"))
        reading->layout->stream_type = value;
    if (g_str_equal(name, "TaggedSize"))
        reading->reference_bytes = value;
    return true;
}

/* From a text such as "11.3.244.8-node.38", which a stripped binary has too. */
static bool find_version(const Inspected *binary, unsigned *major, unsigned *minor)
{
    ImageRange data;
    if (!image_section(binary->image, ".rodata", &data))
        return false;
    const char *first = (const char *)data.bytes.data, *limit = first + data.bytes.size;
    for (const char *at = first;
         (at = memmem(at, limit - at, VERSION_SUFFIX, strlen(VERSION_SUFFIX))); at++) {
        const char *start = at;
        while (start > first && at - start < MAX_VERSION_BYTES &&
               (g_ascii_isdigit(start[-1]) || start[-1] == '.'))
            start--;
        g_autofree char *text = g_strndup(start, at - start);
        g_auto(GStrv) numbers = g_strsplit(text, ".", -1);
        if (g_strv_length(numbers) >= 3) {
            *major = g_ascii_strtoull(numbers[0], NULL, 10);
            *minor = g_ascii_strtoull(numbers[1], NULL, 10);
            return true;
        }
    }
    return false;
}

static void read_bytecode_sizes(const Inspected *binary, V8Facts *v8)
{
    InspectedSymbol table =
        inspected_symbol(binary, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    size_t count = table.size_bytes / V8_OPERAND_SCALES;
    Cursor bytes = inspected_bytes(binary, table.address);
    for (size_t scale = 0; scale < V8_OPERAND_SCALES && count <= V8_MAX_BYTECODES; scale++)
        cursor_copy(&bytes, v8->bytecode_sizes[scale], count);
}

static const char *describe(const Inspected *binary, const Version *version, V8Facts *v8)
{
    V8Process *process = &v8->process;
    process->layout = version->layout;
    Reading reading = {binary, &process->layout, 0};
    inspected_visit_symbols(binary, METADATA_PREFIX, read_symbol, &reading);
    if (reading.reference_bytes != 8)
        return "it was built with pointer compression";
    for (size_t i = 0; i < G_N_ELEMENTS(fields) - OPTIONAL_FIELDS; i++) {
        if (!*field_in(&process->layout, i))
            return "its v8dbg_ symbols are not those of that version";
    }

    g_autoptr(FrameIndex) frames = frame_index_new(binary->image);
    ImageRange builtins = v8_builtins_find(binary->image, frames), text;
    if (!builtins.bytes.size || !image_section(binary->image, ".text", &text))
        return "V8's builtins cannot be told from its other code";
    *process = (V8Process){text.address, text.bytes.size, builtins.address, builtins.bytes.size,
                           process->layout};
    read_bytecode_sizes(binary, v8);
    return "";
}

bool v8_inspect(const Inspected *binary, RuntimeFacts *facts)
{
    unsigned major = 0, minor = 0;
    if (!v8_has_metadata(binary->image) || !find_version(binary, &major, &minor))
        return false;
    g_autoptr(GString) refusal = g_string_new("this sonde knows only Node.js");
    for (const Version *known = versions; known < versions + G_N_ELEMENTS(versions); known++) {
        if (known->major == major && known->minor == minor) {
            g_snprintf(facts->version, sizeof facts->version, "Node.js %u", known->node);
            g_strlcpy(facts->refusal, describe(binary, known, (V8Facts *)facts->data),
                      sizeof facts->refusal);
            return true;
        }
        g_string_append_printf(refusal, "%s %u", known == versions ? "" : ",", known->node);
    }
    g_snprintf(facts->version, sizeof facts->version, "Node.js with V8 %u.%u", major, minor);
    g_strlcpy(facts->refusal, refusal->str, sizeof facts->refusal);
    return true;
}
