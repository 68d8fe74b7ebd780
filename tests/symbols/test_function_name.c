#include "symbols/function_name.h"

#include "unit.h"

static void assert_named(const char *symbol, const char *expected)
{
    g_autofree char *name = function_name_demangle(symbol);
    g_assert_cmpstr(name, ==, expected);
}

TEST(function_name, clones_and_parts_take_the_name_of_their_function)
{
    assert_named("parse.cold", "parse");
    assert_named("parse.cold.1", "parse");
    assert_named("parse.constprop.0.isra.0.cold", "parse");
    assert_named("parse.llvm.1234567890", "parse");
    assert_named("memcpy@@GLIBC_2.14", "memcpy");
    assert_named("__GI_memcpy", "memcpy");
}

TEST(function_name, other_dots_are_kept)
{
    assert_named("main._omp_fn.0", "main._omp_fn.0");
    assert_named("main.partition", "main.partition");
    assert_named(".cold", ".cold");
    assert_named("parse.", "parse.");
}

TEST(function_name, cxx_has_no_parameters)
{
    assert_named("_ZN8geometry5Shape4areaEid", "geometry::Shape::area");
    assert_named("_Z5twiceIiET_S0_.part.0", "twice<int>");
    assert_named("_Znot_mangled", "_Znot_mangled");
}

TEST(function_name, rust_has_no_hash)
{
    assert_named("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    assert_named("_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write");
    assert_named("_RNvCs1234_7mycrate3run", "mycrate::run");
}

TEST(function_name, a_long_name_is_demangled)
{
    g_autofree char *word = g_strnfill(2000, 'a');
    g_autofree char *symbol = g_strdup_printf("_ZN2000%s1fEv", word);
    g_autofree char *expected = g_strconcat(word, "::f", NULL);
    assert_named(symbol, expected);
}
