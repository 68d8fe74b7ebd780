/* The names of the running kernel's code, its modules' and its BPF programs', from kallsyms. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct KernelSymbols KernelSymbols;

/* `proc_path` is "/proc". Fails if the kernel hides its addresses from this process. */
KernelSymbols *kernel_symbols_read(const char *proc_path, GError **error);
void kernel_symbols_free(KernelSymbols *symbols);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(KernelSymbols, kernel_symbols_free)

/* The linkage name, or NULL if the address is in no code that was loaded at the time of reading. */
const char *kernel_symbols_find(const KernelSymbols *symbols, uint64_t address);

/* The symbol whose address, here and in a vmlinux file, tells how far KASLR moved the kernel. */
#define KERNEL_ANCHOR_SYMBOL "_stext"
uint64_t kernel_symbols_anchor(const KernelSymbols *symbols);

/* A new copy of the running kernel's build id, or NULL. */
char *kernel_build_id(void);
