#include "capture/binaries.h"

#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "elf/target_file.h"

#define VDSO_PATH "[vdso]"
#define DELETED_SUFFIX " (deleted)"
#define MAX_FILES 2048 /* past that, those that are no longer mapped are let go */

typedef struct {
    uint64_t device; /* with `inode`, the key */
    uint64_t inode;
    struct timespec modified;
    Binary *binary;
    bool is_recent;
} KnownFile;

struct Binaries {
    GHashTable *files; /* a set of KnownFile */
    Binary *vdso;
    int own_root_fd;
};

static guint hash_file(const void *file)
{
    return ((const KnownFile *)file)->inode;
}

static gboolean files_equal(const void *a, const void *b)
{
    const KnownFile *left = a, *right = b;
    return left->device == right->device && left->inode == right->inode;
}

static void free_file(void *file)
{
    binary_unref(((KnownFile *)file)->binary);
    g_free(file);
}

/* Every 64-bit process has the same vDSO as we do, so no target's memory need be read. */
static void copy_own_vdso(void *data, const MappedRegion *region)
{
    if (!g_str_equal(region->path, VDSO_PATH))
        return;
    g_auto(Descriptor) fd = memfd_create("vdso", MFD_CLOEXEC);
    ssize_t size = (ssize_t)(region->end - region->start);
    if (fd >= 0 && write(fd, (const void *)region->start, size) == size)
        *(int *)data = descriptor_steal(&fd);
}

Binaries *binaries_new(void)
{
    int vdso_fd = -1;
    procfs_visit_code(getpid(), copy_own_vdso, &vdso_fd);

    Binaries *binaries = g_new(Binaries, 1);
    binaries->files = g_hash_table_new_full(hash_file, files_equal, free_file, NULL);
    binaries->vdso = binary_new(BINARY_ELF, VDSO_PATH, vdso_fd, NULL);
    binaries->own_root_fd = open("/", O_PATH | O_CLOEXEC);
    return binaries;
}

void binaries_free(Binaries *binaries)
{
    g_hash_table_unref(binaries->files);
    binary_unref(binaries->vdso);
    descriptor_clear(&binaries->own_root_fd);
    g_free(binaries);
}

void binaries_update_root(int32_t tid, Root **root)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/root", tid);
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return;
    g_clear_pointer(root, root_unref);
    *root = root_new(fd);
}

/* Keeps `fd` if it is the file that was mapped. Devices are not compared, nor the inode's upper
 * half, since overlayfs and btrfs report others than the mapping has. Inode numbers are reused, so
 * a file written since then is another; one dated in the future only shows a wrong clock. */
static int keep_if_mapped(int fd, const MappingOwner *owner, const MappedRegion *region)
{
    g_auto(Descriptor) candidate = fd;
    struct stat file;
    if (fd < 0 || fstat(fd, &file) < 0 || (uint32_t)file.st_ino != (uint32_t)region->inode)
        return -1;
    int64_t age_ns =
        clock_read_ns(CLOCK_REALTIME) - (file.st_mtim.tv_sec * NS_PER_S + file.st_mtim.tv_nsec);
    bool is_newer = owner->mapped_ns && age_ns >= 0 && age_ns < clock_now_ns() - owner->mapped_ns;
    return is_newer ? -1 : descriptor_steal(&candidate);
}

static int open_mapped_file(const Binaries *binaries, const MappingOwner *owner,
                            const MappedRegion *region, const char *path)
{
    /* map_files needs root and a live process. A path needs the file to be in place; perf's records
     * give it from the target's root, and /proc/PID/maps from ours where that can reach it. */
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, owner->tid,
                                            region->start, region->end);
    g_autofree char *executable = g_strdup_printf("/proc/%d/exe", owner->tid);
    int fd = keep_if_mapped(target_file_open_link(link), owner, region);
    if (fd < 0 && *owner->root)
        fd = keep_if_mapped(target_file_open((*owner->root)->fd, path), owner, region);
    if (fd < 0)
        fd = keep_if_mapped(target_file_open(binaries->own_root_fd, path), owner, region);
    if (fd < 0)
        fd = keep_if_mapped(target_file_open_link(executable), owner, region);
    return fd;
}

/* JIT compilers map their code from shared memory or from a temporary file, too. */
static bool is_generated(int fd, const char *path)
{
    char magic[SELFMAG];
    if (fd >= 0)
        return pread(fd, magic, sizeof magic, 0) == sizeof magic &&
               memcmp(magic, ELFMAG, SELFMAG) != 0;
    return g_str_has_prefix(path, "/memfd:") || g_str_has_prefix(path, "/SYSV") ||
           g_str_equal(path, "/dev/zero") || g_str_equal(path, "/anon_hugepage");
}

static Binary *find_known(const Binaries *binaries, const KnownFile *key)
{
    KnownFile *known = g_hash_table_lookup(binaries->files, key);
    struct stat file;
    bool is_unchanged = known && fstat(known->binary->fd, &file) == 0 &&
                        file.st_mtim.tv_sec == known->modified.tv_sec &&
                        file.st_mtim.tv_nsec == known->modified.tv_nsec;
    if (is_unchanged)
        known->is_recent = true;
    return is_unchanged ? binary_ref(known->binary) : NULL;
}

static void remember(Binaries *binaries, const KnownFile *key, Binary *binary)
{
    struct stat file;
    if (fstat(binary->fd, &file) < 0)
        return;
    if (g_hash_table_size(binaries->files) >= MAX_FILES)
        g_hash_table_remove_all(binaries->files);
    KnownFile *known = g_new(KnownFile, 1);
    *known = (KnownFile){key->device, key->inode, file.st_mtim, binary_ref(binary), true};
    g_hash_table_add(binaries->files, known);
}

Binary *binaries_find(Binaries *binaries, const MappingOwner *owner, const MappedRegion *region)
{
    if (g_str_equal(region->path, VDSO_PATH) && region->start > UINT32_MAX)
        return binary_ref(binaries->vdso);
    if (region->inode == 0)
        return NULL;

    KnownFile key = {.device = region->device, .inode = region->inode};
    Binary *binary = find_known(binaries, &key);
    if (binary)
        return binary;

    g_autofree char *path = g_strdup(region->path);
    if (g_str_has_suffix(path, DELETED_SUFFIX))
        path[strlen(path) - strlen(DELETED_SUFFIX)] = '\0';
    binaries_update_root(owner->tid, owner->root);
    g_auto(Descriptor) fd = open_mapped_file(binaries, owner, region, path);
    if (is_generated(fd, path))
        return NULL;
    binary = binary_new(BINARY_ELF, path, descriptor_steal(&fd), *owner->root);
    remember(binaries, &key, binary);
    return binary;
}

static gboolean is_unused(void *key, G_GNUC_UNUSED void *value, void *mapped)
{
    KnownFile *known = key;
    bool was_recent = known->is_recent;
    known->is_recent = false;
    return !was_recent && !g_hash_table_contains(mapped, known->binary);
}

void binaries_tidy(Binaries *binaries, GHashTable *mapped)
{
    g_hash_table_foreach_remove(binaries->files, is_unused, mapped);
}
