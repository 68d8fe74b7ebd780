#include "elf/target_file.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "unit.h"

/* A folder with /secret, and a root at /root that has a /secret and a /lib/real/file of its own. */
typedef struct {
    char *folder;
    int fd;
} Tree;

static void write_file(const Tree *tree, const char *path, const char *text)
{
    g_autofree char *full = g_build_filename(tree->folder, path, NULL);
    g_autofree char *parent = g_path_get_dirname(full);
    g_assert_cmpint(g_mkdir_with_parents(parent, 0700), ==, 0);
    g_assert_true(g_file_set_contents(full, text, -1, NULL));
}

static Tree tree_new(void)
{
    Tree tree = {.folder = g_dir_make_tmp("sonde-XXXXXX", NULL)};
    write_file(&tree, "secret", "outside");
    write_file(&tree, "root/secret", "inside");
    write_file(&tree, "root/lib/real/file", "file");
    g_autofree char *root = g_build_filename(tree.folder, "root", NULL);
    tree.fd = open(root, O_PATH | O_CLOEXEC);
    return tree;
}

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int type G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED)
{
    return remove(path);
}

static void tree_clear(Tree *tree)
{
    close(tree->fd);
    nftw(tree->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    g_free(tree->folder);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tree, tree_clear)

static void add_link(const Tree *tree, const char *path, const char *target)
{
    g_assert_cmpint(symlinkat(target, tree->fd, path), ==, 0);
}

static void assert_reads(const Tree *tree, const char *path, const char *expected)
{
    g_auto(Descriptor) fd = target_file_open(tree->fd, path);
    char text[16] = "";
    g_assert_cmpint(read(fd, text, sizeof text - 1), >, 0);
    g_assert_cmpstr(text, ==, expected);
}

static void assert_refuses(const Tree *tree, const char *path, int expected_errno)
{
    g_assert_cmpint(target_file_open(tree->fd, path), ==, -1);
    g_assert_cmpint(errno, ==, expected_errno);
}

TEST(target_file, follows_links_as_the_target_would)
{
    g_auto(Tree) tree = tree_new();
    add_link(&tree, "short", "lib/real");
    add_link(&tree, "lib/absolute", "/lib/real/file");
    assert_reads(&tree, "//lib/./real//file", "file");
    assert_reads(&tree, "/short/file", "file");
    assert_reads(&tree, "/short/../absolute", "file");
}

TEST(target_file, nothing_leads_out_of_the_root)
{
    g_auto(Tree) tree = tree_new();
    g_autofree char *outside = g_build_filename(tree.folder, "secret", NULL);
    add_link(&tree, "lib/up", "../../secret");
    add_link(&tree, "host", outside);
    assert_reads(&tree, "/../secret", "inside");
    assert_reads(&tree, "/lib/up", "inside");
    assert_refuses(&tree, "/host", ENOENT);
}

TEST(target_file, refuses_all_but_regular_files)
{
    g_auto(Tree) tree = tree_new();
    g_assert_cmpint(mkfifoat(tree.fd, "fifo", 0600), ==, 0);
    add_link(&tree, "loop", "loop");
    assert_refuses(&tree, "/fifo", EINVAL);
    assert_refuses(&tree, "/lib", EISDIR);
    assert_refuses(&tree, "/loop", ELOOP);
    assert_refuses(&tree, "/secret/../secret", ENOTDIR);
    g_assert_cmpint(target_file_open_link("/dev/null"), ==, -1);
}
