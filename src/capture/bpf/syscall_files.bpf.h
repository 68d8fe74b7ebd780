/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */

/* Names the file of a system call, in the kernel, since it may be closed before the host looks. */
#pragma once

#include "capture/bpf/scratch.bpf.h"
#include "wire/syscalls.h"

#define MAX_PATH_COMPONENTS 32
#define HASHED_FOLDERS 3
#define MAX_COMPONENT_BYTES 256
#define GIVEN_PATH_BYTES 256

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct qstr {
    __u64 hash_len;
    const char *name;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned long i_ino;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct task_struct___files {
    struct files_struct *files;
};

#pragma clang attribute pop

typedef struct {
    SyscallName name;
    uint64_t size; /* of its text */
    uint64_t dentry;
    uint64_t mount;
} NameScratch;

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, NameScratch);
} name_scratches SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, uint64_t);
    __type(value, uint8_t);
} named_files SEC(".maps");

static __always_inline NameScratch *name_scratch(void)
{
    return bpf_map_lookup_elem(&name_scratches, &(uint32_t){0});
}

static __always_inline uint64_t mix_in(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 29;
}

static __always_inline uint64_t file_id_of(uint64_t hash)
{
    return (hash & SYSCALL_ID_MASK) ?: 1;
}

/* The file counts as named only once that is in the ring, so no CPU's call overtakes its name. */
static __always_inline void send_name(NameScratch *scratch, SyscallRecordKind kind, uint64_t id)
{
    scratch->name.record =
        (SyscallRecord){{BPF_RECORD_OWN, BPF_SLOT_SYSCALL, 0, bpf_ktime_get_ns()}, kind, id};
    uint64_t size =
        __builtin_offsetof(SyscallName, text) + scratch->size % (2 * SYSCALL_NAME_BYTES);
    if (bpf_ringbuf_output(&ring, &scratch->name, size, BPF_RB_NO_WAKEUP) == 0)
        bpf_map_update_elem(&named_files, &id, &(uint8_t){1}, BPF_ANY);
}

/* Reads a name into the scratch, and sends it if it is new. Returns its id, or 0 if it is empty. */
__noinline uint64_t identify_text(uint64_t address, uint64_t filesystem_magic)
{
    NameScratch *scratch = name_scratch();
    if (!scratch)
        return 0;
    char *text = scratch->name.text;
    long size = filesystem_magic
                    ? bpf_probe_read_kernel_str(text, GIVEN_PATH_BYTES, (const void *)address)
                    : bpf_probe_read_user_str(text, GIVEN_PATH_BYTES, (const void *)address);
    if (size < (filesystem_magic ? 1 : 2) || size > GIVEN_PATH_BYTES)
        return 0;
    uint64_t hash = filesystem_magic;
    *(uint64_t *)(text + size) = 0;
#pragma nounroll
    for (long i = 0; i < GIVEN_PATH_BYTES && i < size; i += 8)
        hash = mix_in(hash, *(const uint64_t *)(text + i));
    uint64_t id = file_id_of(hash);
    if (!bpf_map_lookup_elem(&named_files, &id)) {
        scratch->size = size;
        scratch->name.filesystem_magic = filesystem_magic;
        send_name(scratch, filesystem_magic ? SYSCALL_RECORD_PSEUDO_FILE : SYSCALL_RECORD_PATH, id);
    }
    return id;
}

/* One step towards the root. Returns 0 to go on, or else the kind of record. */
__noinline int add_component(void)
{
    NameScratch *scratch = name_scratch();
    if (!scratch)
        return SYSCALL_RECORD_CUT_COMPONENTS;
    const struct dentry *dentry = (void *)scratch->dentry;
    const struct mount *mount = (void *)scratch->mount;
    const struct dentry *parent = BPF_CORE_READ(dentry, d_parent);
    if (dentry == BPF_CORE_READ(mount, mnt.mnt_root)) {
        scratch->dentry = (uint64_t)BPF_CORE_READ(mount, mnt_mountpoint);
        scratch->mount = (uint64_t)BPF_CORE_READ(mount, mnt_parent);
        return scratch->mount == (uint64_t)mount ? SYSCALL_RECORD_COMPONENTS : 0;
    }
    uint64_t used = scratch->size;
    if (used >= SYSCALL_NAME_BYTES || parent == dentry)
        return SYSCALL_RECORD_CUT_COMPONENTS;
    long size = bpf_probe_read_kernel_str(scratch->name.text + used, MAX_COMPONENT_BYTES,
                                          BPF_CORE_READ(dentry, d_name.name));
    if (size <= 0)
        return SYSCALL_RECORD_CUT_COMPONENTS;
    scratch->size = used + size;
    scratch->dentry = (uint64_t)parent;
    return 0;
}

/* The id of one of the current task's descriptors, or 0 if it is not open. */
__noinline uint64_t identify_descriptor(uint32_t fd)
{
    const struct task_struct___files *task = (void *)bpf_get_current_task();
    const struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    const struct file *file = NULL;
    if (fd < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(void *), BPF_CORE_READ(table, fd) + fd);
    NameScratch *scratch = name_scratch();
    if (!file || !scratch)
        return 0;
    const struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    const struct vfsmount *mount = BPF_CORE_READ(file, f_path.mnt);
    if (dentry == BPF_CORE_READ(dentry, d_parent) && dentry != BPF_CORE_READ(mount, mnt_root)) {
        return identify_text((uint64_t)BPF_CORE_READ(dentry, d_name.name),
                             BPF_CORE_READ(dentry, d_sb, s_magic));
    }

    /* A name's hash covers its parent too, so a rename or a reused address gives a new id. */
    uint64_t hash = mix_in(mix_in(0, (uint64_t)dentry), (uint64_t)mount);
    const struct dentry *folder = dentry;
#pragma unroll
    for (int i = 0; i < HASHED_FOLDERS; i++) {
        folder = BPF_CORE_READ(folder, d_parent);
        hash = mix_in(hash, BPF_CORE_READ(folder, d_name.hash_len));
    }
    uint64_t id = file_id_of(mix_in(mix_in(hash, BPF_CORE_READ(dentry, d_name.hash_len)),
                                    BPF_CORE_READ(dentry, d_inode, i_ino)));
    if (bpf_map_lookup_elem(&named_files, &id))
        return id;
    scratch->size = 0;
    scratch->dentry = (uint64_t)dentry;
    scratch->mount = (uint64_t)mount - bpf_core_field_offset(struct mount, mnt);
    int kind = 0;
#pragma nounroll
    for (int i = 0; i < MAX_PATH_COMPONENTS && !kind; i++)
        kind = add_component();
    send_name(scratch, kind ?: SYSCALL_RECORD_CUT_COMPONENTS, id);
    return id;
}
