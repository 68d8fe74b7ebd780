#include "base/cursor.h"
#include "unit.h"

TEST(cursor, stays_failed_after_reading_past_the_end)
{
    Cursor cursor = cursor_over("\x01\x02\x03", 3);
    g_assert_cmpuint(cursor_u16(&cursor), ==, 0x0201);
    g_assert_cmpuint(cursor_u16(&cursor), ==, 0);
    g_assert_cmpuint(cursor_u8(&cursor), ==, 0);
    g_assert_true(cursor.failed);
}

/* The examples of DWARF 5, section 7.6. */
TEST(cursor, reads_leb128)
{
    Cursor cursor = cursor_over("\xb9\x64\x80\x7f\xff\x00\x7e", 7);
    g_assert_cmpuint(cursor_uleb128(&cursor), ==, 12857);
    g_assert_cmpint(cursor_sleb128(&cursor), ==, -128);
    g_assert_cmpint(cursor_sleb128(&cursor), ==, 127);
    g_assert_cmpint(cursor_sleb128(&cursor), ==, -2);
    g_assert_false(cursor.failed);
}

TEST(cursor, refuses_a_string_without_an_end)
{
    Cursor cursor = cursor_over("ab\0cd", 5);
    g_assert_cmpstr(cursor_string(&cursor), ==, "ab");
    g_assert_cmpstr(cursor_string(&cursor), ==, "");
    g_assert_true(cursor.failed);
}
