#include "system_tree.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

/* Later than any machine's uptime, so that a task is old unless a test says when it was born. */
#define START_NS (100000000 * NS_PER_S)

SystemTree *tree_new(void)
{
    SystemTree *tree = g_new(SystemTree, 1);
    *tree = (SystemTree){.root = g_dir_make_tmp("sonde-[tree]-XXXXXX", NULL),
                         .pids = g_array_new(FALSE, FALSE, sizeof(int32_t)),
                         .now_ns = START_NS,
                         .last = system_summary_new(START_NS),
                         .whole = system_summary_new(START_NS)};
    tree->counters = system_counters_new(tree->root);
    return tree;
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *walk)
{
    return remove(path);
}

void tree_remove(SystemTree *tree, const char *path)
{
    g_autofree char *full = g_build_filename(tree->root, path, NULL);
    g_assert_cmpint(nftw(full, remove_entry, 16, FTW_DEPTH | FTW_PHYS), ==, 0);
}

void tree_free(SystemTree *tree)
{
    tree_remove(tree, "");
    system_counters_free(tree->counters);
    system_summary_free(tree->last);
    system_summary_free(tree->whole);
    g_array_unref(tree->pids);
    g_free(tree->root);
    g_free(tree);
}

static char *prepare(const SystemTree *tree, const char *path)
{
    char *full = g_build_filename(tree->root, path, NULL);
    g_autofree char *folder = g_path_get_dirname(full);
    g_assert_cmpint(g_mkdir_with_parents(folder, 0700), ==, 0);
    return full;
}

void tree_write(SystemTree *tree, const char *path, const char *format, ...)
{
    g_autofree char *full = prepare(tree, path);
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    FILE *file = fopen(full, "we");
    g_assert_nonnull(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

void tree_link(SystemTree *tree, const char *path, const char *text)
{
    g_autofree char *full = prepare(tree, path);
    g_assert_cmpint(symlink(text, full), ==, 0);
}

void tree_read(SystemTree *tree)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(Reading));
    system_counters_read(tree->counters, tree->now_ns, tree->pids, readings);
    tree->now_ns += NS_PER_S;
    system_summary_free(tree->last);
    tree->last = system_summary_new(START_NS);
    system_summary_add(tree->last, (const Reading *)readings->data, readings->len);
    system_summary_add(tree->whole, (const Reading *)readings->data, readings->len);
}

const SeriesSummary *tree_find(const SystemSummary *summary, const char *name)
{
    for (guint i = 0; i < summary->all->len; i++) {
        const SeriesSummary *own = summary->all->pdata[i];
        g_autofree char *description = series_describe(own->series);
        g_autofree char *full = g_strdup_printf(own->task.tid ? "%s %s %d" : "%s %s",
                                                subject_kind_name(own->series->subject.kind),
                                                description, own->task.tid);
        if (g_str_equal(full, name))
            return own;
    }
    return NULL;
}
