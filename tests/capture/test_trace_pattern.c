#include "capture/trace_pattern.h"

#include "unit.h"

TEST(trace_pattern, matches_whole_names_with_scopes)
{
    g_assert_true(trace_pattern_matches("decode_*", "/bin/app", "decode_frame"));
    g_assert_false(trace_pattern_matches("decode", "/bin/app", "decode_frame"));
    g_assert_true(trace_pattern_matches("map::*", "/bin/app", "map::Grid::update"));
    g_assert_true(trace_pattern_matches("Grid::operator[]", "/bin/app", "Grid::operator[]"));
    g_assert_true(trace_pattern_matches("f[[:digit:]]", "/bin/app", "f7"));
}

TEST(trace_pattern, narrows_to_a_library)
{
    g_assert_true(trace_pattern_matches("libz:inflate*", "/lib/libz.so.1", "inflate"));
    g_assert_true(trace_pattern_matches("/lib/libz.so.1:ns::*", "/lib/libz.so.1", "ns::f"));
    g_assert_false(trace_pattern_matches("libz:*", "/lib/libzstd.so.1", "inflate"));
    g_assert_false(trace_pattern_matches("kernel:*", "/bin/app", "main"));
}
