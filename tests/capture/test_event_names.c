/* Names of events, on a planted sysfs: two kinds of core, and a PMU for each of two memory
 * channels. */
#include <glib/gstdio.h>

#include "capture/events/folder.h"
#include "capture/events/parse.h"
#include "capture/events/tracepoint.h"
#include "capture/events/vendor.h"
#include "unit.h"

static const char *const files[][2] = {
    {"armv8_cortex_a53/type", "8"},
    {"armv8_cortex_a53/cpus", "0-3"},
    {"armv8_cortex_a53/format/event", "config:0-15"},
    {"armv8_cortex_a53/events/cpu_cycles", "event=0x0011"},
    {"armv8_cortex_a53/events/l2d_cache_refill", "event=0x0017"},
    {"armv8_cortex_a72/type", "9"},
    {"armv8_cortex_a72/cpus", "4-5"},
    {"armv8_cortex_a72/format/event", "config:0-15"},
    {"armv8_cortex_a72/events/cpu_cycles", "event=0x0011"},
    {"armv8_cortex_a72/events/l2d_cache_refill", "event=0x0017"},
    {"arm_dsu_0/type", "10"},
    {"arm_dsu_0/cpumask", "0"},
    {"arm_dsu_0/format/event", "config:0-31"},
    {"arm_dsu_0/events/l2d_cache_refill", "event=0x2a"},
    {"split/type", "11"},
    {"split/format/event", "config:0-7,32-35"},
    {"split/format/edge", "config:18"},
    {"split/format/port", "config1:8-15"},
    {"split/events/reads", "event=0x1c2,port=?"},
    {"uncore_imc_0/type", "20"},
    {"uncore_imc_1/type", "21"},
    {"uncore_imc_free_running_0/type", "22"},
};
static const char *const channel_files[][2] = {
    {"cpumask", "0,24"},
    {"format/event", "config:0-7"},
    {"format/umask", "config:8-15"},
    {"events/cas_count_read", "event=0x04,umask=0x03"},
    {"events/cas_count_read.scale", "6.103515625e-5"},
    {"events/cas_count_read.unit", "MiB"},
};

static void plant(const char *root, const char *pmu, const char *const file[2])
{
    g_autofree char *path =
        g_build_filename(root, "sys/bus/event_source/devices", pmu, file[0], NULL);
    g_autofree char *folder = g_path_get_dirname(path), *line = g_strconcat(file[1], "\n", NULL);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    FILE *stream = fopen(path, "w");
    g_assert_true(stream && fputs(line, stream) >= 0 && fclose(stream) == 0);
}

static void remove_tree(const char *path)
{
    g_autoptr(GPtrArray) names = folder_list(path);
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *child = g_build_filename(path, names->pdata[i], NULL);
        remove_tree(child);
    }
    g_assert_cmpint(g_remove(path), ==, 0);
}

static void describe(const EventSpec *spec, GString *text)
{
    g_string_append_printf(text, "%s%s",
                           !text->len             ? ""
                           : spec->joins_previous ? " + "
                                                  : "; ",
                           spec->name);
    for (guint i = 0; i < spec->codes->len; i++) {
        const EventCode *code = &g_array_index(spec->codes, EventCode, i);
        g_string_append_printf(text, " %u:%lx", code->type, code->config[0]);
        if (code->config[1])
            g_string_append_printf(text, ":%lx", code->config[1]);
        if (code->cpus)
            g_string_append_printf(text, "@%s", code->cpus);
    }
    if (spec->unit)
        g_string_append_printf(text, " 1/%g %s", 1 / spec->scale, spec->unit);
    if (spec->period)
        g_string_append_printf(text, " every %lu", spec->period);
    g_string_append_printf(text, "%s%s", spec->kind == EVENT_MACHINE ? " machine" : "",
                           spec->excludes_kernel ? " user"
                           : spec->excludes_user ? " kernel"
                                                 : "");
}

/* Each case is a list, and then its events as described above or else part of the error. */
static void check(const char *const (*cases)[2], size_t count)
{
    g_autofree char *root = g_dir_make_tmp("sonde-pmus-XXXXXX", NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
        plant(root, ".", files[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(channel_files); i++) {
        plant(root, "uncore_imc_0", channel_files[i]);
        plant(root, "uncore_imc_1", channel_files[i]);
    }
    for (size_t i = 0; i < count; i++) {
        g_autoptr(GPtrArray) specs = event_specs_new();
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) text = g_string_new(NULL);
        if (!events_parse(root, cases[i][0], specs, &error))
            g_string_assign(text,
                            strstr(error->message, cases[i][1]) ? cases[i][1] : error->message);
        for (guint j = 0; j < specs->len && !error; j++)
            describe(specs->pdata[j], text);
        g_assert_cmpstr(text->str, ==, cases[i][1]);
    }
    remove_tree(root);
}

#define CHECK(...)                                                                                 \
    static const char *const cases[][2] = {__VA_ARGS__};                                           \
    check(cases, G_N_ELEMENTS(cases))

TEST(event_names, an_event_is_counted_on_every_kind_of_core)
{
    CHECK({"l2d_cache_refill", "l2d_cache_refill 8:17@0-3 9:17@4-5"},
          {"L2D_CACHE_REFILL:k", "L2D_CACHE_REFILL:k 8:17@0-3 9:17@4-5 kernel"},
          {"cycles:u", "cycles:u 8:11@0-3 9:11@4-5 user"}, {"r1a8", "r1a8 8:1a8@0-3 9:1a8@4-5"},
          {"dTLB-store-misses", "dTLB-store-misses 3:800010103@0-3 3:900010103@4-5"},
          {"armv8_cortex_a72/cpu_cycles/u", "armv8_cortex_a72/cpu_cycles/u 9:11@4-5 user"});
}

TEST(event_names, a_memory_controllers_event_covers_all_channels_in_its_own_unit)
{
    CHECK(
        {"cas_count_read", "cas_count_read 20:304@0,24 21:304@0,24 1/16384 MiB machine"},
        {"imc/cas_count_read/", "imc/cas_count_read/ 20:304@0,24 21:304@0,24 1/16384 MiB machine"},
        {"uncore_imc_1/event=4,umask=0xc,name=writes/", "writes 21:c04@0,24 machine"});
}

TEST(event_names, terms_fill_their_bits_and_later_ones_win)
{
    CHECK({"split/event=0xabc,edge/", "split/event=0xabc,edge/ 11:a000400bc"},
          {"split/reads,port=3,name=x/", "x 11:1000000c2:300"},
          {"split/config=0xffff,event=1,period=99,name=x/", "x 11:ff01 every 99"});
}

TEST(event_names, commas_inside_terms_and_groups_part_nothing_else)
{
    CHECK({"cs, {split/edge,event=1/,faults}:u,task-clock",
           "cs 1:3; split/edge,event=1/:u 11:40001 user + faults:u 1:2 user; task-clock 1:1 "
           "1/1e+06 msec"});
}

TEST(event_names, mistakes_are_explained)
{
    CHECK({"split/event=0x1000/", "does not fit"}, {"split/reads/", "needs a value"},
          {"split/evnt=1/", "edge, event, port"}, {"split/event=x/", "needs a number"},
          {"split/../", "no event or term"}, {"nothing/event=1/", "no PMU 'nothing'"},
          {"cycles/period=0/", "above 0"}, {"split/edge/z", "no modifier"}, {"cs,", "not an event"},
          {"{cs,faults", "not an event"}, {"", "not an event"});
}

/* The codes are from Intel's manual: MEM_LOAD_RETIRED is event D1H, and L3_MISS its mask 20H. */
TEST(event_names, a_makers_name_is_encoded_by_libpfm)
{
#ifdef __x86_64__
    g_setenv("LIBPFM_FORCE_PMU", "skl", TRUE);
    g_autoptr(EventSpec) spec = event_spec_new("");
    g_assert_cmpint(vendor_event_find("mem_load_retired.l3_miss", spec), ==,
                    vendor_events_are_known());
    if (spec->codes->len)
        g_assert_cmphex(g_array_index(spec->codes, EventCode, 0).config[0] & 0xffff, ==, 0x20d1);
#endif
    g_autoptr(EventSpec) unknown = event_spec_new("");
    g_assert_false(vendor_event_find("no_such_event", unknown));
}

static const char format[] = "name: planted\nID: 321\nformat:\n"
                             "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
                             "\tfield:char comm[4];\toffset:8;\tsize:4;\tsigned:0;\n"
                             "\tfield:short nice;\toffset:12;\tsize:2;\tsigned:1;\n"
                             "\tfield:__u8 address[2];\toffset:14;\tsize:2;\tsigned:0;\n"
                             "\tfield:u16 ports[2];\toffset:16;\tsize:4;\tsigned:0;\n"
                             "\tfield:__data_loc char[] path;\toffset:20;\tsize:4;\tsigned:0;\n"
                             "\tfield:__rel_loc char[] note;\toffset:24;\tsize:4;\tsigned:0;\n"
                             "\tfield:int dfd;\toffset:28;\tsize:8;\tsigned:0;\n\n"
                             "print fmt: \"comm=%s\", REC->comm\n";

static char *read_record(const EventSpec *spec, const void *record, size_t size, guint *count)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    tracepoint_read_fields(spec, cursor_over(record, size), fields);
    Cursor cursor = cursor_over(fields->data, fields->len);
    GString *text = g_string_new(NULL);
    *count = 0;
    for (FieldValue value; fields_next(&cursor, &value); ++*count) {
        g_string_append_printf(text, " %s=", g_array_index(spec->fields, EventField, *count).name);
        if (value.text)
            g_string_append(text, value.text);
        else
            g_string_append_printf(text, "%ld", value.number);
    }
    return g_string_free(text, FALSE);
}

TEST(tracepoint, fields_are_read_as_the_format_declares_them_and_never_past_the_record)
{
    g_autoptr(EventSpec) spec = event_spec_new("test:planted");
    g_assert_true(tracepoint_parse_format(format, spec));
    g_assert_cmpint(g_array_index(spec->codes, EventCode, 0).config[0], ==, 321);
    static const char record[] = "\0\0\0\0\0\0\0\0full\xfb\xff\x7f\x01\x50\0\xff\xff"
                                 "\x24\0\3\0\x0b\0\3\0\x9c\xff\xff\xff\0\0\0\0/a\0hi";
    guint count;
    g_autofree char *text = read_record(spec, record, sizeof record, &count);
    g_assert_cmpstr(
        text, ==,
        " comm=full nice=-5 address=7f01 ports_0=80 ports_1=65535 path=/a note=hi dfd=-100");
    for (int round = 0; round < 1000; round++) {
        size_t size = g_test_rand_int_range(1, 64);
        g_autofree uint8_t *noise = g_malloc(size);
        for (size_t i = 0; i < size; i++)
            noise[i] = g_test_rand_bit() ? 0 : g_test_rand_int_range(0, 64);
        g_free(read_record(spec, noise, size, &count));
        g_assert_cmpint(count, ==, 8);
    }
}
