#include "fuzz/corpus_folder.h"
#include "fuzz/fuzz.h"

void fuzz_replay(const char *name, FuzzTarget target)
{
    g_autofree char *folder_path = g_build_filename(CORPUS_FOLDER, name, NULL);
    g_autoptr(GDir) folder = g_dir_open(folder_path, 0, NULL);
    g_assert_nonnull(folder);
    unsigned count = 0;
    for (const char *file; (file = g_dir_read_name(folder)); count++) {
        g_autofree char *path = g_build_filename(folder_path, file, NULL), *bytes = NULL;
        gsize size;
        g_assert_true(g_file_get_contents(path, &bytes, &size, NULL));
        g_test_message("%s", path);
        bool made_sense = target(cursor_over(bytes, size));
        g_assert_true(made_sense || g_str_has_prefix(file, "crash-"));
    }
    g_assert_cmpuint(count, >, 0);
}
