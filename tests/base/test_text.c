#include "base/text.h"
#include "unit.h"

TEST(text, keeps_letters_and_escapes_controls)
{
    g_autofree char *text = text_printable("größe\x1b[2J\n\xff\xc2\x9b");
    g_assert_cmpstr(text, ==, "größe\\x1b[2J\\x0a\\xff\\xc2\\x9b");
}

TEST(text, makes_any_bytes_valid_and_stable)
{
    for (int round = 0; round < 2000; round++) {
        char bytes[12] = {0};
        for (size_t i = 0; i + 1 < sizeof bytes; i++)
            bytes[i] = (char)g_test_rand_int_range(1, 256);
        g_autofree char *once = text_printable(bytes);
        g_autofree char *twice = text_printable(once);
        g_assert_true(g_utf8_validate(once, -1, NULL));
        g_assert_cmpstr(once, ==, twice);
    }
}
