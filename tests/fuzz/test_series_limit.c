/* A crash whose input is too large for the corpus. */
#include "fuzz/fuzz.h"
#include "import/import.h"

TEST(import, refuses_a_tegrastats_row_past_the_limit_on_series)
{
    if (!g_test_subprocess()) { /* series are kept for the life of a process */
        g_test_trap_subprocess(NULL, 0, 0);
        g_test_trap_assert_passed();
        return;
    }
    MetricSeries filler = {.metric.name = "filler"};
    while (series_intern(&filler))
        filler.cpu++;
    const char text[] = "CPU [1%] RAM 1/2MB\n";
    g_autoptr(Input) input = input_new(fuzz_file(text, strlen(text)), "log", NULL);
    Import import = {&(ImportOptions){.type = PROFILE_CPU}, "log", input, .sink = fuzz_sink()};
    g_autoptr(GError) error = NULL;
    g_assert_null(import_read(&import, &error));
    g_assert_nonnull(strstr(error->message, "over 500,000 kinds"));
}
