#include "agent/match/language.h"

#include <elf.h>

#include "agent/match/rules.h"
#include "base/descriptor.h"
#include "capture/procfs.h"
#include "elf/target_file.h"
#include "runtimes/runtime.h"

static uint32_t language_of_file(const char *path)
{
    static const uint32_t of_runtime[RUNTIME_COUNT + 1] = {
        [RUNTIME_PYTHON] = SPEAKS_PYTHON, [RUNTIME_PHP] = SPEAKS_PHP, [RUNTIME_LUAJIT] = SPEAKS_LUA,
        [RUNTIME_LUA] = SPEAKS_LUA,       [RUNTIME_V8] = SPEAKS_NODE,
    };
    g_autofree char *name = g_path_get_basename(path);
    /* Their launchers count too, since those load the library only after they have started. */
    if (g_str_equal(name, "java") || g_str_has_prefix(name, "libjvm.so"))
        return SPEAKS_JAVA;
    if (g_str_equal(name, "dotnet") || g_str_has_prefix(name, "libcoreclr.so"))
        return SPEAKS_DOTNET;
    return of_runtime[runtime_of_file(path)];
}

static void add_region(void *data, const MappedRegion *region)
{
    if (region->inode)
        *(uint32_t *)data |= language_of_file(region->path);
}

/* By a section that stripping leaves. Three reads of a fixed size are safe without a worker. */
static bool is_go(int32_t tid)
{
    static const char section_name[] = ".go.buildinfo";
    g_autofree char *link = g_strdup_printf("/proc/%d/exe", tid);
    g_auto(Descriptor) fd = target_file_open_link(link);
    Elf64_Ehdr header;
    Elf64_Shdr names;
    if (fd < 0 || pread(fd, &header, sizeof header, 0) != sizeof header ||
        header.e_ident[EI_CLASS] != ELFCLASS64 ||
        pread(fd, &names, sizeof names,
              (off_t)(header.e_shoff + header.e_shstrndx * sizeof names)) != sizeof names)
        return false;
    char text[4096];
    ssize_t length = pread(fd, text, MIN(sizeof text, names.sh_size), (off_t)names.sh_offset);
    return length > 0 && memmem(text, length, section_name, sizeof section_name);
}

uint32_t languages_of_process(int32_t tid, const char *executable)
{
    uint32_t languages = language_of_file(executable) | (is_go(tid) ? SPEAKS_GO : 0);
    procfs_visit_code(tid, add_region, &languages);
    return languages;
}
