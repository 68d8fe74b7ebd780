#include "symbols/perf_map.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/descriptor.h"
#include "unit.h"

static void assert_named(PerfMap *map, int fd, uint64_t address, const char *expected)
{
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof address);
    g_array_append_val(addresses, address);
    g_autoptr(GPtrArray) names = perf_map_find(map, fd, addresses);
    g_assert_cmpstr(names->pdata[0], ==, expected);
}

TEST(perf_map, tolerates_junk_and_waits_for_whole_lines)
{
    g_auto(Descriptor) fd = memfd_create("map", MFD_CLOEXEC);
    g_autoptr(PerfMap) map = perf_map_new();
    g_autofree char *long_line = g_strnfill(200000, 'f');
    dprintf(fd, "junk\n\n10 5\n%s 1000 tail\n0x100 0x10 with spaces\r\n200 10 hal", long_line);
    assert_named(map, fd, 0x10f, "with spaces");
    assert_named(map, fd, 0x110, NULL);
    assert_named(map, fd, 0x10, NULL);
    assert_named(map, fd, 0x200, NULL);
    dprintf(fd, "ves\n");
    assert_named(map, fd, 0x200, "halves");
}

TEST(perf_map, notices_a_rewritten_file)
{
    g_auto(Descriptor) fd = memfd_create("map", MFD_CLOEXEC);
    g_autoptr(PerfMap) map = perf_map_new();
    dprintf(fd, "100 10 old\n");
    assert_named(map, fd, 0x100, "old");
    lseek(fd, 0, SEEK_SET);
    dprintf(fd, "300 10 new\n400 10 newer\n");
    assert_named(map, fd, 0x100, NULL);
    assert_named(map, fd, 0x300, "new");
}

TEST(perf_map, the_latest_of_overlapping_lines_wins)
{
    enum {
        SPACE = 20000,
        ROUNDS = 3,
        LINES = 3000
    };
    g_auto(Descriptor) fd = memfd_create("map", MFD_CLOEXEC);
    g_autoptr(PerfMap) map = perf_map_new();
    g_autofree int *painted = g_new0(int, SPACE);
    g_autoptr(GArray) addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (uint64_t address = 0; address < SPACE; address += 7)
        g_array_append_val(addresses, address);

    for (int line = 1; line <= ROUNDS * LINES; line++) {
        int start = g_test_rand_int_range(0, SPACE - 16);
        int size = g_test_rand_int_range(1, 16);
        dprintf(fd, "%x %x a function with the number %d\n", start, size, line);
        for (int i = start; i < start + size; i++)
            painted[i] = line;
        if (line % LINES)
            continue;
        g_autoptr(GPtrArray) names = perf_map_find(map, fd, addresses);
        for (size_t i = 0; i < names->len; i++) {
            int number = painted[g_array_index(addresses, uint64_t, i)];
            g_autofree char *expected = g_strdup_printf("a function with the number %d", number);
            g_assert_cmpstr(names->pdata[i], ==, number ? expected : NULL);
        }
    }
}
