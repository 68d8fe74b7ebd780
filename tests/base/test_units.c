#include "base/units.h"
#include "unit.h"

TEST(units, reads_durations_in_every_unit)
{
    const struct {
        const char *text;
        int64_t duration_ns;
    } cases[] = {{"50us", 50000},       {"2ms", 2000000},        {"1.5s", 1500000000},
                 {"10m", 600000000000}, {"7d", 604800000000000}, {"3", 3000000000},
                 {"2 MS", 2000000},     {".5s", 500000000}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t duration_ns = 0;
        g_assert_true(units_parse_duration(cases[i].text, &duration_ns, NULL));
        g_assert_cmpint(duration_ns, ==, cases[i].duration_ns);
    }
}

TEST(units, refuses_what_is_no_duration)
{
    const char *cases[] = {"", "s", "-1s", "1.2.3s", "nan", "0x10", "5 apples", "99999999999d"};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        int64_t duration_ns;
        g_assert_false(units_parse_duration(cases[i], &duration_ns, NULL));
    }
}

TEST(units, reads_sizes_in_powers_of_1024)
{
    int64_t size_bytes = 0;
    g_assert_true(units_parse_size("512K", &size_bytes, NULL));
    g_assert_cmpint(size_bytes, ==, 524288);
    g_assert_true(units_parse_size("2g", &size_bytes, NULL));
    g_assert_cmpint(size_bytes, ==, 2147483648);
}

TEST(units, writes_three_significant_digits)
{
    char text[128];
    g_snprintf(text, sizeof text, "%s|%s|%s|%s|%s|%s", units_duration(15600000).text,
               units_duration(999).text, units_duration(999999).text, units_size(1536).text,
               units_count(-1234567).text, units_count(-100).text);
    g_assert_cmpstr(text, ==, "15.6 ms|999 ns|1.00 ms|1.50 KB|-1,234,567|-100");
}
