/* The input is a file for `sonde import`, in any of its formats. */
#include "import/import.h"

#include "fuzz/fuzz.h"

FUZZ_TARGET(import, bytes)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Input) input = input_new(fuzz_file(bytes.data, bytes.size), "input", &error);
    Sink *sink = fuzz_sink();
    g_autoptr(ImportedStacks) stacks = imported_stacks_new(sink, NULL);
    ImportOptions options = {.type = PROFILE_CPU};
    Import import = {
        .options = &options, .name = "input", .input = input, .sink = sink, .stacks = stacks};
    bool is_read = input && import_read(&import, &error);
    g_assert_true(is_read == !error);
    g_assert_true(!is_read || (import.count > 0 && import.end_ns >= IMPORT_START_NS));
    return is_read;
}
