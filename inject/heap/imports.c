#include "heap/imports.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
#define CALL_SLOT R_X86_64_JUMP_SLOT
#define ADDRESS_SLOT R_X86_64_GLOB_DAT
#else
#define CALL_SLOT R_AARCH64_JUMP_SLOT
#define ADDRESS_SLOT R_AARCH64_GLOB_DAT
#endif

typedef struct {
    const Import *imports;
    size_t count;
} Wanted;

static const Elf64_Phdr *find_segment(const struct dl_phdr_info *file, uint32_t type)
{
    for (int i = 0; i < file->dlpi_phnum; i++) {
        if (file->dlpi_phdr[i].p_type == type)
            return &file->dlpi_phdr[i];
    }
    return NULL;
}

/* 0 if the file has no such entry. */
static uintptr_t dynamic_value(const struct dl_phdr_info *file, int64_t tag)
{
    const Elf64_Phdr *segment = find_segment(file, PT_DYNAMIC);
    const Elf64_Dyn *entry = segment ? (const void *)(file->dlpi_addr + segment->p_vaddr) : NULL;
    while (entry && entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry && entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* glibc has added the file's bias to these, and musl has not. */
static const void *dynamic_table(const struct dl_phdr_info *file, int64_t tag)
{
    uintptr_t address = dynamic_value(file, tag);
    return (const void *)(address && address < file->dlpi_addr ? file->dlpi_addr + address
                                                               : address);
}

/* The loader has made the whole pages of the RELRO segment read-only. */
static void write_slot(const struct dl_phdr_info *file, void **slot, void *value)
{
    uintptr_t page_bytes = getpagesize(), page = (uintptr_t)slot & -page_bytes;
    const Elf64_Phdr *relro = find_segment(file, PT_GNU_RELRO);
    uintptr_t start = relro ? file->dlpi_addr + relro->p_vaddr : 0;
    bool is_sealed =
        relro && page >= (start & -page_bytes) && page + page_bytes <= start + relro->p_memsz;
    if (is_sealed && mprotect((void *)page, page_bytes, PROT_READ | PROT_WRITE) < 0)
        return;
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect((void *)page, page_bytes, PROT_READ);
}

static void replace_in_table(const struct dl_phdr_info *file, const Wanted *wanted, int64_t tag,
                             int64_t size_tag)
{
    const Elf64_Sym *symbols = dynamic_table(file, DT_SYMTAB);
    const char *names = dynamic_table(file, DT_STRTAB);
    const Elf64_Rela *slots = dynamic_table(file, tag);
    size_t count = symbols && names && slots ? dynamic_value(file, size_tag) / sizeof *slots : 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t type = ELF64_R_TYPE(slots[i].r_info);
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(slots[i].r_info)];
        /* The allocator's calls of its own functions are left alone. */
        if ((type != CALL_SLOT && type != ADDRESS_SLOT) || symbol->st_shndx != SHN_UNDEF)
            continue;
        for (const Import *import = wanted->imports; import < wanted->imports + wanted->count;
             import++) {
            if (strcmp(import->name, names + symbol->st_name) == 0)
                write_slot(file, (void **)(file->dlpi_addr + slots[i].r_offset),
                           import->replacement);
        }
    }
}

static int replace_in_file(struct dl_phdr_info *file, size_t size, void *wanted)
{
    (void)size;
    replace_in_table(file, wanted, DT_JMPREL, DT_PLTRELSZ);
    replace_in_table(file, wanted, DT_RELA, DT_RELASZ);
    return 0;
}

void imports_replace(const Import *imports, size_t count)
{
    dl_iterate_phdr(replace_in_file, &(Wanted){imports, count});
}
