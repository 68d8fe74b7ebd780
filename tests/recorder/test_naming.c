/* These name frames in the test program itself, whose functions and lines are known. */
#include "recorder/naming.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../store/planted.h"
#include "unit.h"

extern const char __ehdr_start[];

__attribute__((noinline)) static uintptr_t call_site(void)
{
    __asm__ volatile("");
    return (uintptr_t)__builtin_return_address(0) - 1;
}

static const uint32_t inlined_line = __LINE__ + 3;
__attribute__((always_inline)) static inline void planted_inlined(volatile uintptr_t *address)
{
    *address = call_site();
}

static const uint32_t outer_line = __LINE__ + 4;
__attribute__((noinline)) static uintptr_t planted_outer(void)
{
    volatile uintptr_t address;
    planted_inlined(&address);
    return address;
}

static int open_self(void)
{
    return open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
}

/* Linkers put code at the same distance from the ELF header in the file and in memory. */
static uint64_t planted_offset(void)
{
    return planted_outer() - (uintptr_t)__ehdr_start;
}

static void add_frame(Planted *planted, Binary *binary, uint64_t offset)
{
    Frame frame = {binary, offset};
    Sample sample = {.time_ns = planted->now_ns,
                     .thread_id = 1,
                     .count = 1,
                     .value = 1,
                     .stack = {&frame, 1, STACK_COMPLETE}};
    planted->sink->sample(planted->sink, &sample);
}

static void name_new_frames(Planted *planted, Naming *naming)
{
    naming_add(naming, store_writer_seal(planted->writer, planted->now_ns), INT64_MAX);
}

static Recording *finish(Planted *planted, Naming *naming)
{
    name_new_frames(planted, naming);
    g_assert_true(naming_finish(naming, INT64_MAX));
    naming_free(naming);
    return planted_finish(planted);
}

static void assert_is_planted(const RecordedFrame *frame)
{
    const FrameNaming *naming = &frame->naming;
    g_assert_cmpint(naming->level, ==, NAMING_SOURCE);
    g_assert_cmpuint(naming->name_count, ==, 2);
    g_assert_cmpstr(naming->names[0].function, ==, "planted_inlined");
    g_assert_cmpuint(naming->names[0].line, ==, inlined_line);
    g_assert_cmpstr(naming->names[1].function, ==, "planted_outer");
    g_assert_cmpuint(naming->names[1].line, ==, outer_line);
    g_assert_true(g_str_has_suffix(naming->names[1].file, "/test_naming.c"));
}

/* A copy of this program that can be damaged. */
static int copy_self(size_t *size)
{
    g_autofree char *bytes = NULL;
    g_assert_true(g_file_get_contents("/proc/self/exe", &bytes, size, NULL));
    int fd = memfd_create("copy", MFD_CLOEXEC);
    g_assert_cmpint(write(fd, bytes, *size), ==, *size);
    return fd;
}

static bool has_warning(const Recording *recording, const char *text)
{
    for (size_t i = 0; i < recording->warnings->len; i++) {
        if (strstr(recording->warnings->pdata[i], text))
            return true;
    }
    return false;
}

TEST(naming, gives_inlined_functions_and_their_lines)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Binary) self = binary_new(BINARY_ELF, "/self", open_self(), NULL);
    add_frame(planted, self, planted_offset());
    g_autoptr(Recording) recording = finish(planted, naming_new(planted->writer, planted->sink));
    assert_is_planted(recording_frame(recording, 1));
    g_assert_cmpuint(recording->warnings->len, ==, 0);
}

TEST(naming, an_unreadable_binary_costs_a_warning_and_only_its_own_names)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Binary) gone = binary_new(BINARY_ELF, "/gone", -1, NULL);
    g_autoptr(Binary) empty = binary_new(BINARY_ELF, "/empty", memfd_create("empty", 0), NULL);
    g_autoptr(Binary) self = binary_new(BINARY_ELF, "/self", open_self(), NULL);
    add_frame(planted, gone, 0x1000);
    add_frame(planted, empty, 0x1000);
    add_frame(planted, self, planted_offset());
    g_autoptr(Recording) recording = finish(planted, naming_new(planted->writer, planted->sink));
    g_assert_true(has_warning(recording, "/gone"));
    g_assert_true(has_warning(recording, "/empty"));
    assert_is_planted(recording_frame(recording, 3));
}

TEST(naming, survives_a_file_that_is_truncated_while_it_is_mapped)
{
    g_autoptr(Planted) planted = planted_new();
    size_t size;
    g_autoptr(Binary) shrinking = binary_new(BINARY_ELF, "/shrinking", copy_self(&size), NULL);
    g_autoptr(Binary) self = binary_new(BINARY_ELF, "/self", open_self(), NULL);
    Naming *naming = naming_new(planted->writer, planted->sink);
    add_frame(planted, shrinking, planted_offset());
    name_new_frames(planted, naming);
    g_assert_cmpint(ftruncate(shrinking->fd, 0), ==, 0);
    add_frame(planted, shrinking, planted_offset() - 1);
    add_frame(planted, self, planted_offset());
    g_autoptr(Recording) recording = finish(planted, naming);
    g_assert_true(has_warning(recording, "/shrinking"));
    assert_is_planted(recording_frame(recording, 3));
}

TEST(naming, survives_random_damage)
{
    enum {
        COPIES = 4,
        FRAMES = 50,
        TABLE_BYTES = 4096
    };
    g_autoptr(Planted) planted = planted_new();
    for (int copy = 0; copy < COPIES; copy++) {
        size_t size;
        g_autoptr(Binary) damaged = binary_new(BINARY_ELF, "/damaged", copy_self(&size), NULL);
        /* Anywhere, and more densely in the section headers at the end. */
        for (int i = 0; i < 2000; i++) {
            uint8_t byte = (uint8_t)g_test_rand_int();
            off_t from_end = g_test_rand_int_range(1, i % 100 ? (int)size : TABLE_BYTES);
            g_assert_cmpint(pwrite(damaged->fd, &byte, 1, (off_t)size - from_end), ==, 1);
        }
        for (int i = 0; i < FRAMES; i++)
            add_frame(planted, damaged, planted_offset() + (uint64_t)i * 1000);
    }
    g_autoptr(Binary) self = binary_new(BINARY_ELF, "/self", open_self(), NULL);
    add_frame(planted, self, planted_offset());
    g_autoptr(Recording) recording = finish(planted, naming_new(planted->writer, planted->sink));
    assert_is_planted(recording_frame(recording, COPIES * FRAMES + 1));
}

TEST(naming, generated_code_is_named_by_a_map_that_comes_late)
{
    g_autoptr(Planted) planted = planted_new();
    g_autoptr(Root) root = root_new(open(planted->folder, O_PATH | O_CLOEXEC));
    g_autoptr(Binary) jit = binary_new(BINARY_JIT, "/perf-100.map", -1, root);
    Naming *naming = naming_new(planted->writer, planted->sink);
    add_frame(planted, jit, 0x7008);
    name_new_frames(planted, naming);
    g_autofree char *path = g_build_filename(planted->folder, "perf-100.map", NULL);
    g_assert_true(g_file_set_contents(path, "7000 10 JS:*late app.js:3\n", -1, NULL));
    g_autoptr(Recording) recording = finish(planted, naming);
    remove(path);
    g_assert_cmpuint(recording_frame(recording, 1)->naming.name_count, ==, 1);
    g_assert_cmpstr(recording_frame(recording, 1)->naming.names[0].function, ==,
                    "JS:*late app.js:3");
}
