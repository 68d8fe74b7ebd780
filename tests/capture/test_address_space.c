#include "capture/address_space.h"
#include "unit.h"

#define PAGES 48

TEST(address_space, agrees_with_a_page_table_under_random_mappings)
{
    g_autoptr(Binary) first = binary_new(BINARY_ELF, "first", -1, NULL);
    g_autoptr(Binary) second = binary_new(BINARY_ELF, "second", -1, NULL);
    for (int round = 0; round < 200; round++) {
        g_autoptr(AddressSpace) space = address_space_new();
        Mapping pages[PAGES] = {0};
        for (int i = 0; i < 12; i++) {
            Mapping mapping = {.start = g_test_rand_int_range(0, PAGES)};
            mapping.end = g_test_rand_int_range((int)mapping.start + 1, PAGES + 1);
            mapping.bias = g_test_rand_int_range(0, 2);
            mapping.binary = g_test_rand_bit() ? first : second;
            address_space_map(space, &mapping);
            for (uint64_t page = mapping.start; page < mapping.end; page++)
                pages[page] = mapping;
        }

        g_autoptr(AddressSpace) copy = address_space_copy(space);
        for (uint64_t page = 0; page < PAGES; page++) {
            const Mapping *found = address_space_find(copy, page, 0);
            g_assert_true((found ? found->binary : NULL) == pages[page].binary);
            g_assert_cmpuint(found ? found->bias : 0, ==, pages[page].bias);
        }
    }
}

TEST(address_space, does_not_give_a_late_sample_a_newer_mapping)
{
    g_autoptr(Binary) binary = binary_new(BINARY_ELF, "plugin", -1, NULL);
    g_autoptr(AddressSpace) space = address_space_new();
    address_space_map(space, &(Mapping){100, 200, 0, .since_ns = 50, binary});
    g_assert_null(address_space_find(space, 150, 49));
    g_assert_nonnull(address_space_find(space, 150, 50));
}

TEST(address_space, widens_generated_code_only_as_far_as_the_next_file)
{
    g_autoptr(Binary) jit = binary_new(BINARY_JIT, "jit", -1, NULL);
    g_autoptr(Binary) file = binary_new(BINARY_ELF, "file", -1, NULL);
    g_autoptr(AddressSpace) space = address_space_new();
    for (uint64_t start = 0; start < 50; start += 10)
        address_space_map(space, &(Mapping){start, start + 5, .binary = start == 30 ? file : jit});
    Mapping wide = address_space_widen(space, address_space_find(space, 12, 0));
    g_assert_cmpuint(wide.start, ==, 0);
    g_assert_cmpuint(wide.end, ==, 25);
}
