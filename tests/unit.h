/* Declares unit tests. Randomness comes from g_test_rand_*(), which is seeded. */
#pragma once

#include <glib.h>

void unit_register(const char *group, const char *name, GTestFunc function);

/* TEST(units, rejects_a_negative_duration) { ... } runs as /units/rejects_a_negative_duration. */
#define TEST(group, name)                                                                          \
    static void test_##group##_##name(void);                                                       \
    __attribute__((constructor)) static void register_##group##_##name(void)                       \
    {                                                                                              \
        unit_register(#group, #name, test_##group##_##name);                                       \
    }                                                                                              \
    static void test_##group##_##name(void)
